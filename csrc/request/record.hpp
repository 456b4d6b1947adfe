#pragma once
#include <vector>

#include "request/message.hpp"

namespace pycontext {

/// A copy of a log's record that outlives the read buffer. It shares the stored messages.
class Record {
 public:
  Record() = default;
  explicit Record(const Value& record) : value_(copy(record)) {}

  [[nodiscard]] const Value& value() const { return value_; }
  [[nodiscard]] std::size_t bytes() const { return arena_.bytes(); }

 private:
  Value copy(const Value& value) {
    if (value.origin != nullptr) {
      stored_.push_back(value.origin->owner->shared_from_this());
    } else if (value.is(Kind::Text) || value.is(Kind::BigInt) || value.is(Kind::Spelt)) {
      return Value::of(value.kind, arena_.copy(value.text()).data(), value.size);
    } else if (value.is(Kind::List)) {
      const auto items = arena_.copy(value.items());
      for (Value& item : items) item = copy(item);
      return Value::of_list(items);
    } else if (value.is(Kind::Object)) {
      const auto members = arena_.copy(value.members());
      for (Member& member : members) member = {copy(member.key), copy(member.value)};
      return Value::of_object(members);
    }
    return value;
  }

  Arena arena_{1024};
  Messages stored_;
  Value value_;
};

}  // namespace pycontext
