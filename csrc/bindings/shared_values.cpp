#include "bindings/shared_values.hpp"

#include "bindings/values.hpp"
#include "shapes/body.hpp"

namespace pycontext::bindings {

namespace py = pybind11;

/// Python may run meanwhile, and come here again. Only the outermost use may evict.
class SharedValues::Use {
 public:
  explicit Use(SharedValues& values) : values_(&values) {
    constexpr std::size_t kBudget = std::size_t{24} << 20;
    if (values.bytes_ + values.keys_.bytes() > kBudget) values.forget();
    ++values.users_;
  }
  Use(const Use&) = delete;
  Use& operator=(const Use&) = delete;
  ~Use() { --values_->users_; }

 private:
  SharedValues* values_;
};

SharedValues& SharedValues::of_process() {
  static auto& values = *new SharedValues;  // Never freed, since Python ends before it would be.
  return values;
}

void SharedValues::forget() {
  if (users_ == 0) const SharedValues old = std::exchange(*this, {});
}

py::object SharedValues::parse(json::Parser& parser, bool is_history) {
  const Use use(*this);
  const auto text = parser.rest();
  py::object object = value(parser, is_history);
  if (!parser.replaced_surrogate()) return object;
  // Python's own parser keeps a lone surrogate, so that the report can still tell of it.
  return py::module_::import("json").attr("loads")(
      py::str(text.data(), text.size() - parser.rest().size()), py::arg("strict") = false);
}

py::object SharedValues::value(json::Parser& parser, bool is_history) {
  const char first = parser.peek();
  if (first == '[') {
    py::list items;
    Guesses* guesses = &first_;
    parser.each_item([&] {
      if (!is_history || parser.peek() != '{') return items.append(value(parser, false));
      Entry& entry = item(parser, *guesses);
      guesses = &entry.next;
      items.append(entry.object);
    });
    return items;
  }
  if (first != '{') return ValueConverter::scalar(parser.value());
  py::dict members;
  parser.each_member([&](std::string_view key) {
    const auto* known = keys_.find(key);
    const py::object name = known != nullptr ? known->value : py::str(key);
    if (known == nullptr && keys_.find(key) == nullptr) keys_.insert(key, name);
    const auto field = parser.peek() == '[' ? Body::stored_field(key) : std::nullopt;
    members[name] = value(parser, field && field != Field::System);
  });
  return members;
}

SharedValues::Entry& SharedValues::item(json::Parser& parser, Guesses& guesses) {
  for (Entry* guess : guesses) {
    if (guess != nullptr && parser.skip_known(guess->raw)) return *guess;
  }
  const auto raw = parser.skip();
  const auto* known = by_text_.find(raw);
  Entry* entry = known != nullptr ? known->value : nullptr;
  if (entry == nullptr) {
    Arena arena;
    json::Parser inner(raw, arena);
    entry = &share(parse(inner, false), raw.size());
    const auto* meanwhile = by_text_.find(raw);
    entry->raw = (meanwhile != nullptr ? *meanwhile : by_text_.insert(raw, entry)).key;
  }
  guesses = {entry, guesses[0]};
  return *entry;
}

SharedValues::Entry& SharedValues::share(py::handle object, std::size_t size) {
  constexpr std::size_t kBeside = 1024;
  if (Entry* known = find(object)) return *known;
  bytes_ += (2 * size) + kBeside;
  Entry& entry = entries_.emplace_back(Entry{py::reinterpret_borrow<py::object>(object), size});
  return *(by_object_[object.ptr()] = &entry);
}

SharedValues::Entry* SharedValues::find(py::handle object) const {
  const auto found = by_object_.find(object.ptr());
  return found == by_object_.end() ? nullptr : found->second;
}

py::list SharedValues::each(const py::object& make, const py::list& items) {
  const Use use(*this);
  py::list results;
  for (const py::handle given : items) {
    Entry* const entry = find(given);
    py::object result;
    for (std::size_t i = 0; entry != nullptr && i < entry->made.size() && !result; ++i) {
      if (entry->made[i].first.is(make)) result = entry->made[i].second;
    }
    if (!result) {
      result = make(given);
      if (entry != nullptr) {
        entry->made.emplace_back(make, result);
        for (const py::handle one : PyList_Check(result.ptr()) ? result : py::make_tuple(result)) {
          if (PyDict_Check(one.ptr())) share(one, size_of(one));
        }
      }
    }
    results.append(result);
  }
  return results;
}

MessagePtr SharedValues::stored(py::handle object, Field field, MessageStore& store) {
  const auto intern = [&] {
    Arena arena;
    return store.intern(ValueConverter().from_python(object, arena), field);
  };
  const Use use(*this);
  if (field == Field::Message) {
    Entry* const entry = find(object);
    if (entry != nullptr && !entry->stored) entry->stored = intern();
    return entry != nullptr ? entry->stored : nullptr;
  }
  std::vector<const Entry*> tools;
  for (const py::handle tool : object) {
    if (tools.emplace_back(find(tool)) == nullptr) return nullptr;
  }
  if (const auto* known = catalogues_.find(bytes_of(tools))) return known->value;
  MessagePtr catalogue = intern();
  bytes_ += catalogue->bytes();
  catalogues_.insert(bytes_of(tools), catalogue);
  return catalogue;
}

std::size_t SharedValues::size_of(py::handle object, std::size_t depth) const {
  constexpr std::size_t kLeast = 4;
  PyObject* const address = object.ptr();
  std::size_t size = kLeast;
  if (PyUnicode_Check(address))
    return size + static_cast<std::size_t>(PyUnicode_GET_LENGTH(address));
  if (depth > json::kMaxDepth) return size;
  if (PyDict_Check(address)) {
    if (const Entry* entry = find(object)) return entry->size;
    for (const auto [key, member] : py::reinterpret_borrow<py::dict>(object))
      size += size_of(key, depth + 1) + size_of(member, depth + 1);
  } else if (PyList_Check(address) || PyTuple_Check(address)) {
    for (const py::handle one : object) size += size_of(one, depth + 1);
  }
  return size;
}

}  // namespace pycontext::bindings
