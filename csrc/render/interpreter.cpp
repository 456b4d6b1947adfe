#include "render/interpreter.hpp"

#include <algorithm>
#include <limits>
#include <type_traits>

#include "render/globals.hpp"
#include "render/loop_memo.hpp"
#include "render/operators.hpp"
#include "render/strings.hpp"

namespace pycontext::render {
namespace {

constexpr std::size_t kWorkOfAStep = 32;
constexpr std::size_t kMaxCallDepth = 100;
constexpr std::size_t kWord = 16;      ///< Comparing this many bytes counts as no work.
constexpr std::size_t kFewPasses = 4;  ///< Fewer are quicker to run than to remember.
constexpr Value kUndefined{};

enum class Flow : std::uint8_t { Next, Break, Continue };

/// A `for ... if` tests items only as they are needed, and the body can change the test's outcome.
struct Loop {
  std::span<const Value> items;  ///< Those that have passed so far.
  std::span<const Value> untested;
  Value* passed = nullptr;
  const Node* test = nullptr;
  std::size_t index = 0;
  bool finished = false;
};

class Interpreter {
 public:
  Interpreter(const Program& program, std::optional<Microseconds> time, Workspace& space,
              std::vector<Value>& output)
      : space_(space),
        output_(output),
        time_(time),
        slots_(program.slot_count()),
        loads_(program.slot_count()) {}

  void set(std::size_t slot, const Value& value) { slots_[slot] = value; }

  Flow run(const Node& node) {
    switch (node.op) {
      case Op::Block:
        for (const Node& child : node.children) {
          if (const Flow flow = run(child); flow != Flow::Next) return flow;
        }
        break;
      case Op::Output:
        for (const Node& child : node.children) write(child);
        check_output();
        break;
      case Op::If: return run_if(node);
      case Op::For:
      case Op::MemoisedFor: return run_for(node);
      case Op::Assign: assign(node.children[0], evaluate(node.children[1])); break;
      case Op::Macro: assign(node.children[0], Value::of(Kind::Macro, &node)); break;
      case Op::Break: return Flow::Break;
      case Op::Continue: return Flow::Continue;
      default: unsupported(node);
    }
    return Flow::Next;
  }

 private:
  [[noreturn]] static void unsupported(const Node& node) {
    throw Unsupported(std::string(node.value.text()));
  }

  void step() { space_.spend(kWorkOfAStep); }

  void check_output() const {
    if (output_.size() * sizeof(Value) > space_.most_bytes()) throw OverLimit();
  }

  void write(const Node& node) {
    if (is_sum(node)) {
      write_term(node, output_.size());
      return;
    }
    inspect(node, [&](const Value& value) {
      if (value.is_string()) {
        append(output_, value);
      } else {
        append(output_, to_string(space_, value));
      }
    });
  }

  /// Whether it adds to a literal string, and so is a sum of strings or an error.
  static bool is_sum(const Node& node) {
    if (node.op != Op::Arithmetic || static_cast<Arithmetic>(node.value.integer) != Arithmetic::Add)
      return false;
    const Node& first = node.children[0];
    return first.op == Op::Constant ? first.value.is_string() : is_sum(first);
  }

  /// Most output is such a sum, which needs no rope of its own. Tells whether it became markup.
  bool write_term(const Node& node, std::size_t start) {
    if (node.op == Op::Constant) {
      append(output_, node.value);
      return false;
    }
    const bool is_markup = write_term(node.children[0], start);
    return inspect(node.children[1], [&](const Value& term) {
      require(term.is_string(), "adding this to a string");
      if (term.has(kMarkup) && !is_markup) append(output_, escape(space_, take_output(start)));
      if (is_markup) {
        append(output_, escape(space_, term));
      } else {
        append(output_, term);
      }
      return is_markup || term.has(kMarkup);
    });
  }

  Value take_output(std::size_t start) {
    const Value taken = space_.rope(std::span(output_).subspan(start));
    output_.resize(start);
    return taken;
  }

  Flow run_if(const Node& node) {
    std::size_t at = 0;
    for (; at + 1 < node.children.size(); at += 2) {
      if (holds(node.children[at])) return run(node.children[at + 1]);
    }
    return at < node.children.size() ? run(node.children[at]) : Flow::Next;
  }

  Flow run_for(const Node& node) {
    const auto items = iterate(space_, evaluate(node.children[1]));
    Loop& loop = *space_.make(Loop{.items = items, .untested = {}});
    if (node.children.size() > 4) {
      loop = {{}, items, space_.allocate<Value>(items.size()), &node.children[4]};
    }
    LoopMemo* memo = nullptr;
    if (node.op == Op::MemoisedFor && items.size() >= kFewPasses)
      memo = &memo_.emplace(node, slots_, space_);
    const auto again = [&](const Node& watched) { return evaluate(watched); };
    for (; reaches(loop, loop.index); ++loop.index) {
      step();
      slots_[node.slot()] = Value::of(Kind::Loop, &loop);
      if (memo != nullptr && memo->repeat(loop.items[loop.index], output_, again)) {
        check_output();
        continue;
      }
      assign(node.children[0], loop.items[loop.index]);
      if (run(node.children[2]) == Flow::Break) break;
      if (memo != nullptr) memo->remember(output_);
    }
    if (memo != nullptr) memo_.reset();
    loop.finished = true;
    return loop.items.empty() ? run(node.children[3]) : Flow::Next;
  }

  bool reaches(Loop& loop, std::size_t index) {
    while (index >= loop.items.size() && !loop.untested.empty()) {
      step();
      const Value next = loop.untested.front();
      loop.untested = loop.untested.subspan(1);
      const auto& parts = loop.test->children;
      assign(parts[0], next);
      run(parts[1]);
      if (!holds(parts[2])) continue;
      loop.passed[loop.items.size()] = next;
      loop.items = {loop.passed, loop.items.size() + 1};
    }
    return index < loop.items.size();
  }

  Value loop_attribute(Loop& loop, std::string_view name) {
    require(!loop.finished, "a loop that has ended");
    const auto index = static_cast<std::int64_t>(loop.index);
    if (name == "index0") return Value::of_int(index);
    if (name == "first") return Value::of_bool(index == 0);
    if (name == "last") return Value::of_bool(!reaches(loop, loop.index + 1));
    if (name == "index") return Value::of_int(index + 1);
    if (name == "previtem") return index > 0 ? loop.items[loop.index - 1] : Value();
    if (name == "nextitem")
      return reaches(loop, loop.index + 1) ? loop.items[loop.index + 1] : Value();
    reaches(loop, std::numeric_limits<std::size_t>::max());
    const auto size = static_cast<std::int64_t>(loop.items.size());
    if (name == "length") return Value::of_int(size);
    require(name == "revindex" || name == "revindex0", "this attribute of a loop");
    return Value::of_int(size - index - (name == "revindex0" ? 1 : 0));
  }

  Value watch(const Node& node) {
    const Value value = evaluate(node);
    if (memo_) memo_->note({&node, 0, value});
    return value;
  }

  void assign(const Node& target, const Value& value) {
    if (target.op == Op::Store) {
      slots_[target.slot()] = value;
    } else if (target.op == Op::StoreAttribute) {
      set_attribute(space_, evaluate(target.children[0]), target.value, value);
      const std::size_t slot = target.children[0].slot();
      if (memo_ && depth_ == 0 && memo_->is_outside(slot)) memo_->note({&target, slot, value});
    } else {
      const auto items = iterate(space_, value);
      require(target.op == Op::Unpack && items.size() == target.children.size(), "this unpacking");
      for (std::size_t i = 0; i < items.size(); ++i) assign(target.children[i], items[i]);
    }
  }

  bool holds(const Node& node) {
    const auto& children = node.children;
    if (node.op == Op::Not) return !holds(children[0]);
    if (node.op == Op::And) return holds(children[0]) && holds(children[1]);
    if (node.op == Op::Or) return holds(children[0]) || holds(children[1]);
    if (node.op == Op::Equal && children[1].op == Op::Constant) {
      return inspect(children[0], [&](const Value& left) {
        const Value& right = children[1].value;
        const bool is_word = left.is(Kind::Text) && right.is(Kind::Text) && right.size <= kWord;
        return is_word ? same_text(left.text(), right.text()) : equals(space_, left, right);
      });
    }
    return inspect(node, [](const Value& value) {
      return value.is(Kind::Bool) ? value.integer != 0 : is_truthy(value);
    });
  }

  const Value& load(const Node& node) {
    ++loads_[node.slot()];
    return slots_[node.slot()];
  }

  /// Where the value of a constant, a variable or its member stands. Null for any other node.
  [[nodiscard]] const Value* locate(const Node& node) {
    if (node.op == Op::Load) return &load(node);
    if (node.op == Op::Constant) return &node.value;
    if (node.op != Op::PlainAttribute || node.children[0].op != Op::Load) return nullptr;
    const Value& owner = load(node.children[0]);
    if (!owner.is(Kind::Object)) return nullptr;
    const Value* member = owner.find(node.value.text());
    return member != nullptr ? member : &kUndefined;
  }

  /// Avoids a copy. `use` must run none of the template, which could overwrite the value.
  template <class Use>
  std::invoke_result_t<Use, const Value&> inspect(const Node& node, Use use) {
    if (const Value* value = locate(node)) return use(*value);
    return use(compute(node));
  }

  Value evaluate(const Node& node) {
    const Value* value = locate(node);
    return value != nullptr ? *value : compute(node);
  }

  Value compute(const Node& node) {
    const auto& children = node.children;
    if (node.op == Op::Undefined) return {};
    if (node.op == Op::Unsupported) unsupported(node);
    if (node.op == Op::Watch) return watch(children[0]);
    if (node.op == Op::Capture) return capture(children[0]);
    if (node.op == Op::List || node.op == Op::Tuple || node.op == Op::Dict) return collect(node);
    const Value first = evaluate(children[0]);
    switch (node.op) {
      case Op::PlainAttribute:
        if (first.is(Kind::Object)) return first[node.value.text()];
        [[fallthrough]];
      case Op::Attribute:
        if (first.is(Kind::Loop))
          return loop_attribute(*static_cast<Loop*>(first.state), node.value.text());
        return node.op == Op::Attribute ? attribute(space_, first, node.value)
                                        : plain_attribute(first, node.value.text());
      case Op::Item: return item(space_, first, evaluate(children[1]));
      case Op::Slice: {
        const Value start = evaluate(children[1]);
        const Value stop = evaluate(children[2]);
        return slice(space_, first, start, stop, evaluate(children[3]));
      }
      case Op::Equal: return Value::of_bool(equals(space_, first, evaluate(children[1])));
      case Op::Not: return Value::of_bool(!is_truthy(first));
      case Op::And: return is_truthy(first) ? evaluate(children[1]) : first;
      case Op::Or: return is_truthy(first) ? first : evaluate(children[1]);
      case Op::Choose: return evaluate(children[is_truthy(first) ? 1 : 2]);
      case Op::Concat: {
        Value joined = to_string(space_, first);
        for (const Node& child : std::span(children).subspan(1)) {
          joined = concatenate(space_, joined, to_string(space_, evaluate(child)));
        }
        return joined;
      }
      case Op::Arithmetic:
        return calculate(space_, static_cast<Arithmetic>(node.value.integer), first,
                         evaluate(children[1]));
      case Op::Call: return call(first, arguments_of(node));
      default:
        if (children.size() == 1) return node.builtin(space_, first, {});
        if (children.size() == 2 && children[1].op < Op::Keyword) {
          const Value only = evaluate(children[1]);
          return node.builtin(space_, first, {{&only, 1}, {}});
        }
        return node.builtin(space_, first, arguments_of(node));
    }
  }

  Value collect(const Node& node) {
    const std::size_t count = node.children.size();
    auto* values = space_.allocate<Value>(count);
    const Part* origin = nullptr;
    for (std::size_t i = 0; i < count; ++i) {
      values[i] = evaluate(node.children[i]);
      if (origin == nullptr) origin = values[i].origin;
    }
    if (node.op != Op::Dict) {
      return Value::of_list({values, count}).with(node.op == Op::Tuple ? kTuple : 0).from(origin);
    }
    std::vector<Member> members;
    for (std::size_t i = 0; i < count; i += 2) put(space_, members, values[i], values[i + 1]);
    return Value::of_object(space_.copy<Member>(members));
  }

  Value capture(const Node& body) {
    const std::size_t start = output_.size();
    require(run(body) == Flow::Next, "leaving a loop from a captured block");
    return take_output(start);
  }

  Arguments arguments_of(const Node& node) {
    auto* positional = space_.allocate<Value>(node.children.size());
    std::size_t count = 0;
    std::vector<Member> keywords;
    for (const Node& child : std::span(node.children).subspan(1)) {
      if (child.op == Op::Keyword) {
        keywords.push_back({child.value, evaluate(child.children[0])});
      } else if (child.op == Op::Keywords) {
        const Value extra = evaluate(child.children[0]);
        require(extra.is(Kind::Object), "these keywords");
        for (const Member& member : extra.members()) {
          require(member.key.is(Kind::Text) &&
                      lookup(space_, Value::of_object(keywords), member.key) == nullptr,
                  "these keywords");
          keywords.push_back(member);
        }
      } else {
        positional[count++] = evaluate(child);
      }
    }
    return {{positional, count}, space_.copy<Member>(keywords)};
  }

  Value call(const Value& callee, const Arguments& arguments) {
    if (callee.is(Kind::Function)) return call_global(space_, callee, arguments, time_);
    require(callee.is(Kind::Macro), "calling this");
    const Node& macro = *static_cast<const Node*>(callee.pointer);
    const auto parameters = macro.value["parameters"].items();
    const auto reads = macro.value["reads"].items();
    require(arguments.positional.size() <= parameters.size(), "too many arguments");

    // A macro's output depends only on its arguments and on the outer variables that it reads.
    const std::size_t count = 1 + parameters.size() + reads.size();
    auto* const inputs = space_.allocate<Value>(count);
    inputs[0] = callee.with(kStable);
    const Value absent = Value::of(Kind::Undefined).with(kStable);
    std::size_t used = arguments.positional.size();
    for (std::size_t i = 0; i < parameters.size(); ++i) {
      inputs[1 + i] = arguments.get(i, parameters[i].text(), absent);
      if (i >= arguments.positional.size() && !is_absent(inputs[1 + i])) ++used;
    }
    require(used == arguments.positional.size() + arguments.keywords.size(), "these keywords");
    std::ranges::transform(reads, inputs + 1 + parameters.size(), [&](const Value& slot) {
      const auto at = static_cast<std::size_t>(slot.integer);
      const Value value = as_input(slots_[at], at);
      if (memo_) memo_->note({nullptr, at, value});
      return value;
    });
    const auto hidden_loads = [&] {
      std::size_t total = 0;
      for (std::size_t i = 0; i < reads.size(); ++i) {
        if (is_identical(inputs[count - reads.size() + i], kUnloaded))
          total += loads_[static_cast<std::size_t>(reads[i].integer)];
      }
      return total;
    };
    const auto is_pure = [&, before = hidden_loads()] { return hidden_loads() == before; };
    const auto compute = [&] {
      const Value result = expand(macro, {inputs + 1, parameters.size()});
      if (memo_ && !is_pure()) memo_->spoil();
      return result;
    };
    return space_.memoized({inputs, count}, compute, is_pure);
  }

  static bool is_absent(const Value& value) {
    return value.is(Kind::Undefined) && value.has(kStable);
  }

  Value expand(const Node& macro, std::span<const Value> given) {
    step();
    require(++depth_ <= kMaxCallDepth, "deep recursion");
    const auto locals =
        std::span(slots_).subspan(static_cast<std::size_t>(macro.value["first_slot"].integer),
                                  static_cast<std::size_t>(macro.value["slots"].integer));
    const auto callers = space_.copy<Value>(locals);
    for (std::size_t i = 0; i < given.size(); ++i)
      locals[i] = is_absent(given[i]) ? Value() : given[i];
    run(macro.children[1]);
    for (std::size_t i = 0; i < given.size(); ++i) {
      if (is_absent(given[i])) locals[i] = evaluate(macro.children[3 + i]);
    }
    const Value result = capture(macro.children[2]);
    std::ranges::copy(callers, locals.begin());
    --depth_;
    return result;
  }

  Workspace& space_;
  std::vector<Value>& output_;
  std::optional<Microseconds> time_;
  std::vector<Value> slots_;
  std::vector<std::size_t> loads_;  ///< How often each slot was loaded.
  std::size_t depth_ = 0;
  std::optional<LoopMemo> memo_;  ///< Of the outermost loop.
};

}  // namespace

void interpret(const Program& program, std::span<const Member> variables,
               std::optional<Microseconds> time, Workspace& space, std::vector<Value>& output) {
  Interpreter interpreter(program, time, space, output);
  for (const auto& [name, slot] : program.inputs()) {
    Value value = Value::of_object(variables)[name.text()];
    if (value.is(Kind::Undefined)) value = Value::of_object(program.constants())[name.text()];
    if (value.is(Kind::Undefined)) value = find_global(name.text());
    interpreter.set(static_cast<std::size_t>(slot.integer), value);
  }
  interpreter.run(program.root());
}

}  // namespace pycontext::render
