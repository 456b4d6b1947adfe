#pragma once
#include <pybind11/pybind11.h>

#include <unordered_map>

#include "request/message.hpp"

namespace pycontext::bindings {

/// Converts between Python's JSON values and the core's, with no text in between. A stored message
/// becomes one Python object, and that object becomes the stored message again at no cost. So
/// nobody may change such an object.
class ValueConverter {
 public:
  explicit ValueConverter(std::size_t budget_bytes = 0) : budget_bytes_(budget_bytes) {}

  pybind11::object to_python(const Value& value);
  /// The result points into the object and the arena. Throws for what has no JSON form.
  Value from_python(pybind11::handle object, Arena& arena, std::size_t depth = 0) const;

 private:
  pybind11::object object_of(const Message& message);

  std::size_t budget_bytes_;
  std::size_t bytes_ = 0;
  std::unordered_map<const Message*, pybind11::object> objects_;
  std::unordered_map<const PyObject*, MessagePtr> messages_;
};

/// A stored message, for a reader to put in many requests.
struct StoredMessage {
  MessagePtr message;
};

}  // namespace pycontext::bindings
