#pragma once
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "request/message_store.hpp"
#include "request/record.hpp"

namespace pycontext::transcripts {

struct Turn;
using TurnPtr = std::shared_ptr<Turn>;

/// How far back in a file a line's parent may be.
inline constexpr std::size_t kTurnsKnown = 20'000;

/// Some messages of an agent's transcript, and the turn before them. Branches share earlier turns.
struct Turn : std::enable_shared_from_this<Turn> {
  /// What a turn hands on to the next.
  struct Setting {
    std::string conversation;
    std::shared_ptr<const Record> head;  ///< The instructions and tools in force, if known.
    /// The number of the one that its history starts from. A later one has a larger number.
    std::uint64_t compaction = 0;
  };
  using Texts = std::vector<std::string>;

  Turn(std::shared_ptr<const Setting> setting, TurnPtr before, Texts messages, std::string time);
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn();

  [[nodiscard]] static TurnPtr first(std::string conversation, const Value& head = {});
  [[nodiscard]] TurnPtr then(Texts next = {}, std::string next_time = {});
  [[nodiscard]] TurnPtr with_head(const Value& head);
  [[nodiscard]] TurnPtr compacted(Texts summary = {}, std::string next_time = {}) const;
  /// Goes on with those turns of the old history, as a compaction may. Either may be null.
  [[nodiscard]] TurnPtr keeping(const TurnPtr& from, const TurnPtr& to);
  /// A copy of the history, since calls that are still held have the old one.
  [[nodiscard]] TurnPtr without_results(const std::function<bool(std::string_view)>& is_cleared);
  [[nodiscard]] std::vector<TurnPtr> path();

  std::shared_ptr<const Setting> setting;
  TurnPtr before;
  Texts messages;    ///< As JSON. After a change, tell the `Path`.
  std::string time;  ///< That of its latest line, as JSON. A call that follows it was sent then.
  std::size_t depth;
  std::optional<Messages> stored;
};

/// The message with another `content` in each result that is chosen by its call's id.
[[nodiscard]] std::string with_results(std::string_view message, const Value& content,
                                       const std::function<bool(std::string_view)>& is_chosen);

/// The messages of the latest prompt. The next one walks back only to where it meets that.
class Path {
 public:
  /// Throws `json::SyntaxError`, and from then on passes over that message.
  const Messages& up_to(const TurnPtr& last, MessageStore& store);
  void changed(Turn& turn);

 private:
  std::vector<std::pair<TurnPtr, std::size_t>> turns_;  ///< Each with its end in `messages_`.
  Messages messages_;
};

}  // namespace pycontext::transcripts
