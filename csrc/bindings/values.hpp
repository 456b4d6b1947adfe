#pragma once
#include <pybind11/pybind11.h>

#include <unordered_map>

#include "request/message_store.hpp"

namespace pycontext::bindings {

/// Converts between Python's JSON values and the core's, with no text in between. A stored message
/// becomes one Python object, and that object becomes the stored message again at no cost. So
/// nobody may change such an object.
class ValueConverter {
 public:
  explicit ValueConverter(std::size_t budget_bytes = 0) : budget_bytes_(budget_bytes) {}

  /// For what a reader in Python makes: it gives the messages and tools that are shared to `store`.
  explicit ValueConverter(MessageStore& store) : budget_bytes_(0), store_(&store) {}

  [[nodiscard]] static pybind11::object scalar(const Value& value);
  pybind11::object to_python(const Value& value);
  /// The result points into the object and the arena. Throws for what has no JSON form.
  Value from_python(pybind11::handle object, Arena& arena, std::size_t depth = 0) const;

 private:
  pybind11::object object_of(const Message& message);
  Value member_of(const Value& key, pybind11::handle object, Arena& arena, std::size_t depth) const;

  std::size_t budget_bytes_;
  MessageStore* store_ = nullptr;
  std::size_t bytes_ = 0;
  mutable Messages in_use_;  ///< The values that it gave point into these.
  std::unordered_map<const Message*, pybind11::object> objects_;
  std::unordered_map<const PyObject*, MessagePtr> messages_;
};

/// A stored message, for a reader to put in many requests.
struct StoredMessage {
  MessagePtr message;
};

/// A whole list of them.
struct StoredMessages {
  Messages messages;
};

}  // namespace pycontext::bindings
