#pragma once
#include <algorithm>
#include <cstddef>
#include <span>

#include "request/request.hpp"

namespace pycontext {

[[nodiscard]] inline bool is_answer(const MessagePtr& message) {
  return message->role == Role::Assistant;
}

/// Whether `later` resends the newest turn of `earlier` with its answer, but without some of its
/// text. That text may be a message, a block, or the start or end of one.
[[nodiscard]] inline bool drops_reminder(const Request& earlier, const Request& later) {
  if (later.history->answers != earlier.history->answers + 1) return false;
  const auto newest_turn = [&](std::span<const MessagePtr> history) {
    const auto answer = std::find_if(history.rbegin(), history.rend(), is_answer);
    return std::span(answer.base(), history.end());
  };
  const auto sent = newest_turn(std::span(earlier.messages).last(earlier.history->size));
  const auto resent = newest_turn(std::span(later.messages)
                                      .last(later.history->size)
                                      .first(later.history->last_answer->size - 1));
  const auto was_sent = [&](const Part& part) {
    return std::ranges::any_of(sent, [&](const MessagePtr& message) {
      return std::ranges::any_of(message->parts, [&](const Part& old) {
        return old.text.starts_with(part.text) || old.text.ends_with(part.text);
      });
    });
  };
  const auto bytes = [](std::span<const MessagePtr> turn) {
    std::size_t sum = 0;
    for (const MessagePtr& message : turn) {
      for (const Part& part : message->parts) sum += part.text.size();
    }
    return sum;
  };
  constexpr std::size_t kMoreThanSpacing = 8;
  return bytes(resent) > 0 && bytes(resent) + kMoreThanSpacing <= bytes(sent) &&
         std::ranges::all_of(resent, [&](const MessagePtr& message) {
           return std::ranges::all_of(message->parts, was_sent);
         });
}

}  // namespace pycontext
