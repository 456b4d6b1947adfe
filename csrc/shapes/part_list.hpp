#pragma once
#include <string>
#include <string_view>

#include "request/message.hpp"

namespace pycontext {

/// Adds the parts of a message as it is read.
class PartList {
 public:
  explicit PartList(Message& message) : message_(&message) {}

  [[nodiscard]] Message& message() const { return *message_; }

  void start(Role role, Bucket bucket);
  /// The parts that follow belong to another block. A tool's result or a document is one block,
  /// whatever it holds.
  void next_block() { block_ += is_nested ? 0 : 1; }

  /// Valid until the next is added.
  Part& add(PartKind kind, std::string_view path, const Value& logged);
  /// In a system prompt, a billing header on its first line becomes a part of its own.
  void add_text(std::string_view path, const Value& logged);
  /// Of a block whose tokens cannot all be counted: a stand-in that follows `identity`, and any
  /// text that it holds, such as the code and output of a tool that the provider ran.
  void add_unknown(const std::string& path, const Value& block, const Value& identity);
  void add_call(const std::string& path, const Value& arguments, const Value& name,
                const Value& id);

  /// Puts the cache marker that `block` carries, if any, on the last part.
  void mark(const Value& block);
  [[nodiscard]] Value without_marker(const Value& object);
  /// Makes the parts from `first` on the result of a tool call.
  void mark_result(std::size_t first, const Value& id, const Value& name);

  bool is_nested = false;

 private:
  void add_readable(const std::string& path, const Value& value, bool is_text);

  Message* message_;
  std::uint32_t block_ = 0;
};

[[nodiscard]] inline std::string indexed(std::string_view path, std::size_t index) {
  return std::string(path) + '[' + std::to_string(index) + ']';
}

[[nodiscard]] inline std::string dotted(std::string_view path, std::string_view key) {
  return std::string(path).append(".").append(key);
}

// The APIs' shapes do not collide, so each of these reads them all.
void read_turn(PartList& parts);
void read_system(PartList& parts);
void read_tools(PartList& parts);

}  // namespace pycontext
