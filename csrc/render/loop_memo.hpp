#pragma once
#include <optional>
#include <span>
#include <vector>

#include "render/operators.hpp"
#include "render/program.hpp"
#include "render/workspace.hpp"

namespace pycontext::render {

/// Stands for a variable that has no identity. What is memoised with it must not have loaded it.
inline const Value kUnloaded = Value::of(Kind::Method).with(kStable);

/// The value in one of a macro's `reads`, as an input of what is memoised. Those cover another
/// macro that is called by its own name, and no other.
[[nodiscard]] inline Value as_input(const Value& value, std::size_t slot) {
  if (is_lasting(value) || value.is(Kind::Rope)) return value;
  const bool is_covered =
      value.is(Kind::Macro) && static_cast<const Node*>(value.pointer)->children[0].slot() == slot;
  return is_covered ? value.with(kStable) : kUnloaded;
}

/// Spares a loop the passes that an earlier render made, so that a turn runs the template on its
/// new messages alone.
///
/// Beside its item, a pass depends only on its watches: the expressions that look outside it, such
/// as `loop.index0 > ns.last_question`. It is written from memory if each has its old value.
class LoopMemo {
 public:
  LoopMemo(const Node& loop, std::span<const Value> slots, Workspace& space)
      : loop_(digest_of_address(&loop)), first_slot_(loop.slot()), slots_(slots), space_(&space) {}

  /// Repeats the item's pass if it can. Or else the caller must run it, and then `remember`.
  template <class Evaluate>
  bool repeat(const Value& item, std::vector<Value>& output, Evaluate evaluate) {
    const LoopPass* known = start(item, output.size());
    if (known == nullptr) return false;
    for (const LoopPass::Step& step : known->steps) {
      if (step.node != nullptr && step.node->op == Op::StoreAttribute) {
        store(step);
      } else if (!is_identical(step.value, step.node != nullptr
                                               ? evaluate(*step.node)
                                               : as_input(slots_[step.slot], step.slot))) {
        undo_stores();
        return false;
      }
    }
    output.insert(output.end(), known->output.begin(), known->output.end());
    return true;
  }

  [[nodiscard]] bool is_outside(std::size_t slot) const { return slot < first_slot_; }
  void note(const LoopPass::Step& step);
  /// The pass has read what cannot be noted.
  void spoil() { key_.reset(); }
  void remember(std::span<const Value> output);

 private:
  /// An attribute of a namespace as it was, and how many the namespace had.
  struct Undo {
    Value target;
    Value name;
    Value value;
    std::size_t size;
  };

  const LoopPass* start(const Value& item, std::size_t output_size);
  void store(const LoopPass::Step& step);
  void undo_stores();

  Digest loop_;
  std::size_t first_slot_;  ///< Of the loop's own.
  std::span<const Value> slots_;
  Workspace* space_;

  // Of the pass that is under way.
  std::optional<Digest> key_;  ///< Nothing if it cannot be remembered.
  std::size_t output_start_ = 0;
  std::vector<LoopPass::Step> steps_;
  std::vector<Undo> undoing_;
};

}  // namespace pycontext::render
