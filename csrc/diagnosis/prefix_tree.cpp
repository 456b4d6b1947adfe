#include "diagnosis/prefix_tree.hpp"

#include <algorithm>
#include <utility>

#include "base/hash.hpp"

namespace pycontext {

PrefixTree::Match PrefixTree::add(Branch start, const Call& call, Serial serial,
                                  bool begins_conversation) {
  const Prompt& prompt = call.prompt;
  Match match;
  match.tokens = start.depth;
  for (std::uint64_t from = start.from; match.tokens < prompt.size;) {
    const Tokens rest = prompt.pieces_from(match.tokens).front().tokens(match.tokens);
    const Branch branch{from, static_cast<std::uint32_t>(match.tokens), rest[0]};
    match.last_branch = branch;
    Edge& edge = edges_.find_or_add(digest(bytes_of(std::span(&branch, 1))), {serial, serial});
    const auto last_sent = edge.has_time ? std::optional(edge.last_time) : std::nullopt;
    edge.has_time = call.request.time.has_value();
    edge.last_time = call.request.time.value_or(0);
    if (edge.serial == serial) {
      edge.has_second = rest.size() > 1;
      edge.second = edge.has_second ? rest[1] : 0;
      break;
    }
    const bool parts_at_once = edge.has_second && rest.size() > 1 && rest[1] != edge.second;
    const auto shared = parts_at_once ? CallArchive::Shared{match.tokens + 1, false}
                                      : calls_->shared_with(edge.longest, prompt, match.tokens);
    match.tokens = shared.tokens;
    match.serial = edge.longest;
    match.last_sent = last_sent;
    match.shared_by_conversations = edge.shared_by_conversations;
    if (begins_conversation && match.tokens > edge.shared_by_conversations)
      edge.shared_by_conversations = match.tokens & 0x3FFF'FFFFU;
    from = edge.serial;
    if (!shared.is_whole) continue;
    // Nothing branches off the very end of an edge, since a prompt that gets there prolongs it.
    edge.longest = serial;
    break;
  }
  return match;
}

}  // namespace pycontext
