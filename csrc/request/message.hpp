#pragma once
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

#include "base/arena.hpp"
#include "base/places.hpp"
#include "base/value.hpp"
#include "request/log_file.hpp"

namespace pycontext {

enum class Bucket : std::uint8_t { System, Tools, Conversation, ToolResults, Template, Unseen };
inline constexpr std::size_t kBucketCount = 6;

/// The tool catalogue and the settings are stored and compared like messages, so they have roles.
enum class Role : std::uint8_t { System, User, Assistant, Tool, Catalogue, Settings };

enum class PartKind : std::uint8_t {
  Text,
  Reasoning,
  ToolCall,
  Media,  ///< Anything that the log does not hold as text.
  Definition,
  Attribution,  ///< The billing header that Claude Code puts first, and some servers remove.
  Envelope,     ///< The fields of a message that belong to no other part, such as its name.
};

/// A request to cache the prompt up to here, for the shorter or the longer lifetime.
enum class Marker : std::uint8_t { None, Short, Long };

/// Reads a `cache_control` or its like.
[[nodiscard]] inline Marker marker_of(const Value& control) {
  if (control.is_missing()) return Marker::None;
  return control["ttl"].text() == "1h" ? Marker::Long : Marker::Short;
}

[[nodiscard]] inline bool has_odd_lifetime(const Value& control) {
  const auto asked = control["ttl"].text();
  return !asked.empty() && asked != "5m" && asked != "1h";
}

[[nodiscard]] inline bool is_marker_key(std::string_view key) {
  return key == "cache_control" || key == "cachePoint" || key == "cache_point" ||
         key == "prompt_cache_breakpoint";
}

/// What LiteLLM says that it left out. Other logs may hold the same words by chance.
enum class Omission : std::uint8_t { None, Cut, Redacted };

/// What the bytes of a value are known to be, from where they stand in the request.
enum class Field : std::uint8_t { Message, System, Tools, Settings };

/// How closely the model is asked to look at an image.
enum class Detail : std::uint8_t { Auto, Low, Medium, High, Original };

struct Image {
  std::uint32_t width = 0;
  std::uint32_t height = 0;
  Detail detail = Detail::Auto;
};

struct Message;

/// The unit that tokens are traced back to.
struct Part {
  PartKind kind = PartKind::Envelope;
  Bucket bucket = Bucket::Template;
  Marker marker = Marker::None;
  bool is_deferred = false;   ///< A tool that stays out of the prompt until the model looks for it.
  bool is_reference = false;  ///< Its text names a deferred tool, which enters the prompt here.
  bool is_document = false;
  bool is_error = false;    ///< Of a tool result.
  std::uint32_t block = 0;  ///< The parts of one tool result share it.
  const Message* owner = nullptr;
  const Image* image = nullptr;  ///< Null unless it is an image of known size.
  std::string_view path{};       ///< Of `logged` within the message, such as ".content[1].text".
  Value logged{};
  std::string_view text{};     ///< Compact JSON where `logged` is not a string.
  std::string_view name{};     ///< Of the tool that is called or defined.
  std::string_view call_id{};  ///< Of a call, or of the call that a result answers.
  Value arguments{};  ///< Of a call, parsed unless they are not JSON. Of a tool, its function.
  std::uint64_t meaning = 0;  ///< Equal for parts that differ only in key order or JSON spacing.
};

/// What a message holds that limits or changes how it is counted.
struct Traits {
  bool media = false;  ///< Anything whose tokens cannot be counted from the log.
  bool image = false;
  bool sized_image = false;  ///< It can be counted if the model's rule is known.
  bool added_tool = false;   ///< A tool that a message defines.
  bool compaction = false;   ///< The server's summary of the messages before it.
  bool tool_call = false;
  bool marker = false;
  bool lone_surrogate = false;
  bool citations = false;     ///< A document or a search result that the model may cite.
  bool odd_lifetime = false;  ///< A marker asks for one that does not exist.
  bool thought = false;       ///< Reasoning, in words or sealed.

  [[nodiscard]] Traits operator|(Traits other) const {
    return {media || other.media,
            image || other.image,
            sized_image || other.sized_image,
            added_tool || other.added_tool,
            compaction || other.compaction,
            tool_call || other.tool_call,
            marker || other.marker,
            lone_surrogate || other.lone_surrogate,
            citations || other.citations,
            odd_lifetime || other.odd_lifetime,
            thought || other.thought};
  }
};

/// One distinct message of a log. Immutable once read, and shared by every request that has it.
struct Message : std::enable_shared_from_this<Message> {
  PlaceNote note;
  PlaceInLog source;  ///< Of `raw`.
  Arena arena;
  std::string_view raw;
  std::uint64_t code = 0;  ///< The hash of `raw`, if a store made it.
  Value logged;
  Field field = Field::Message;
  Role role = Role::User;
  pool::Vector<Part> parts;
  Part envelope;
  /// Follows a message through re-serialisation: it ignores ids, markers and reasoning.
  std::uint64_t fingerprint = 0;
  /// In the shape of OpenAI's chat completions, which is what chat templates read.
  bool is_chat_shaped = true;
  Traits traits;
  Omission omission = Omission::None;
  std::string_view problem;  ///< Why no request can use it; empty if it is valid.

  /// The logged value, with the message as its origin. It can stand in a record for its text.
  [[nodiscard]] Value as_value() const { return logged.from(&envelope); }

  [[nodiscard]] bool is_developers() const {
    return role == Role::System && logged["role"].text() == "developer";
  }

  [[nodiscard]] std::size_t bytes() const {
    return sizeof(Message) + arena.bytes() + (parts.capacity() * sizeof(Part));
  }
};

using MessagePtr = std::shared_ptr<const Message>;
using Messages = pool::Vector<MessagePtr>;

[[nodiscard]] inline Bucket bucket_of(const Part* origin) {
  return origin == nullptr ? Bucket::Template : origin->bucket;
}

/// Throws `json::SyntaxError`.
[[nodiscard]] MessagePtr read_message(std::string_view raw, Field field, std::uint64_t code = 0,
                                      PlaceInLog source = {});

}  // namespace pycontext
