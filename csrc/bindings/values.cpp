#include "bindings/values.hpp"

#include <algorithm>
#include <vector>

#include "bindings/shared_values.hpp"
#include "json/parser.hpp"
#include "shapes/body.hpp"

namespace pycontext::bindings {
namespace {

namespace py = pybind11;

Value spelt_by_python(py::handle object, Arena& arena) {
  const auto text = py::module_::import("json").attr("dumps")(object).cast<std::string>();
  return Value::of(Kind::Spelt, arena.copy(text).data(), text.size());
}

Value text_of(py::handle text, Arena& arena) {
  Py_ssize_t size = 0;
  if (const char* bytes = PyUnicode_AsUTF8AndSize(text.ptr(), &size))
    return Value::of_text({bytes, static_cast<std::size_t>(size)});
  PyErr_Clear();  // A lone surrogate, which only an escape can stand for.
  return spelt_by_python(text, arena);
}

Value key_of(py::handle key, Arena& arena) {
  const Value text = PyUnicode_Check(key.ptr()) ? text_of(key, arena) : spelt_by_python(key, arena);
  return Value::of_text(text.text());
}

}  // namespace

py::object ValueConverter::scalar(const Value& value) {
  switch (value.kind) {
    case Kind::Bool: return py::bool_(value.is_true());
    case Kind::Int: return py::int_(value.integer);
    case Kind::Float: return py::float_(value.real);
    case Kind::Text: return py::str(value.text());
    case Kind::BigInt:
    case Kind::Spelt: return py::module_::import("json").attr("loads")(value.text());
    default: return py::none();
  }
}

py::object ValueConverter::to_python(const Value& value) {
  if (value.origin != nullptr && value.size > 0) return object_of(*value.origin->owner);
  switch (value.kind) {
    case Kind::List: {
      py::list items(value.size);
      for (std::size_t i = 0; i < value.size; ++i) items[i] = to_python(value.items()[i]);
      return items;
    }
    case Kind::Object: {
      py::dict members;
      for (const auto& [key, member] : value.members()) members[to_python(key)] = to_python(member);
      return members;
    }
    default: return scalar(value);
  }
}

py::object ValueConverter::object_of(const Message& message) {
  if (const auto known = objects_.find(&message); known != objects_.end()) return known->second;
  bytes_ += message.bytes();
  if (bytes_ > budget_bytes_) *this = ValueConverter(budget_bytes_);
  py::object object = to_python(message.logged);
  // Python shares the object of a short string, so that could stand for two messages.
  if (messages_.try_emplace(object.ptr(), message.shared_from_this()).second)
    objects_.emplace(&message, object);
  return object;
}

Value ValueConverter::member_of(const Value& key, py::handle object, Arena& arena,
                                std::size_t depth) const {
  const bool may_be_stored = store_ != nullptr && PyList_Check(object.ptr());
  const auto field = may_be_stored ? Body::stored_field(key.text()) : std::nullopt;
  if (!field || field == Field::System) return from_python(object, arena, depth);
  const auto convert = [&](py::handle one) {
    MessagePtr stored = SharedValues::of_process().stored(one, *field, *store_);
    return stored ? in_use_.emplace_back(std::move(stored))->as_value()
                  : from_python(one, arena, depth + 1);
  };
  if (field == Field::Tools) return convert(object);
  const auto given = py::reinterpret_borrow<py::list>(object);
  auto* const items = arena.allocate<Value>(given.size());
  for (std::size_t i = 0; i < given.size(); ++i) items[i] = convert(given[i]);
  return Value::of_list({items, given.size()});
}

Value ValueConverter::from_python(py::handle object, Arena& arena, std::size_t depth) const {
  PyObject* const address = object.ptr();
  if (const auto known = messages_.find(address); known != messages_.end())
    return known->second->as_value();
  if (PyUnicode_Check(address)) return text_of(object, arena);
  if (depth > json::kMaxDepth) throw py::value_error("it is nested deeper than the limit of 256");
  if (PyDict_Check(address)) {
    std::vector<Member> members;
    members.reserve(py::len(object));
    for (const auto [key, member] : py::reinterpret_borrow<py::dict>(object)) {
      const Value name = key_of(key, arena);
      members.push_back({name, member_of(name, member, arena, depth + 1)});
    }
    return Value::of_object(arena.copy<Member>(members));
  }
  if (PyList_Check(address) || PyTuple_Check(address)) {
    std::vector<Value> items;
    items.reserve(py::len(object));
    for (const py::handle item : object) items.push_back(from_python(item, arena, depth + 1));
    return Value::of_list(arena.copy<Value>(items));
  }
  if (object.is_none()) return Value::null();
  if (PyBool_Check(address)) return Value::of_bool(address == Py_True);
  if (PyFloat_Check(address)) return Value::of_float(PyFloat_AsDouble(address));
  if (!PyLong_Check(address) && py::isinstance<StoredMessages>(object)) {
    const Messages& messages = object.cast<const StoredMessages&>().messages;
    auto* const items = arena.allocate<Value>(messages.size());
    std::ranges::transform(messages, items, &Message::as_value);
    return Value::of_list({items, messages.size()});
  }
  if (!PyLong_Check(address)) return object.cast<const StoredMessage&>().message->as_value();
  int overflow = 0;
  const auto number = PyLong_AsLongLongAndOverflow(address, &overflow);
  if (overflow == 0) return Value::of_int(number);
  const auto digits = spelt_by_python(object, arena).text();
  return Value::of(Kind::BigInt, digits.data(), digits.size());
}

}  // namespace pycontext::bindings
