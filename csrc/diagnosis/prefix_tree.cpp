#include "diagnosis/prefix_tree.hpp"

#include <algorithm>
#include <utility>

#include "base/hash.hpp"
#include "tokens/common_prefix.hpp"

namespace pycontext {

std::size_t PrefixTree::Hasher::operator()(const Branch& branch) const {
  return combine(combine(branch.from, branch.depth), branch.token);
}

PrefixTree::Match PrefixTree::add(std::uint64_t scope, const CallPtr& call, std::uint64_t serial,
                                  std::optional<Branch> shortcut, bool begins_conversation) {
  const Prompt& prompt = call->prompt;
  Match match;
  if (shortcut) match.tokens = shortcut->depth;
  std::uint64_t from = shortcut ? shortcut->from : scope;
  Edge* parent = nullptr;
  while (match.tokens < prompt.size) {
    const Branch branch{from, match.tokens,
                        prompt.pieces_from(match.tokens).front().tokens(match.tokens).front()};
    match.last_branch = branch;
    const auto [found, is_new] =
        edges_.try_emplace(branch, Edge{call, serial, serial, serial, call->request.time, parent});
    if (is_new) break;
    parent = &found->second;
    parent->last_taken = serial;
    match.tokens = common_prefix(prompt, parent->call->prompt, match.tokens);
    match.call = parent->call;
    match.shared_by_conversations = parent->shared_by_conversations;
    if (begins_conversation)
      parent->shared_by_conversations = std::max(parent->shared_by_conversations, match.tokens);
    match.serial = parent->call_serial;
    from = parent->serial;
    match.last_sent = std::exchange(parent->last_time, call->request.time);
    if (match.tokens < parent->call->prompt.size) continue;
    // Nothing branches off the very end of an edge, since a prompt that gets there prolongs it.
    parent->call = call;
    parent->call_serial = serial;
    break;
  }
  return match;
}

void PrefixTree::forget_before(std::uint64_t serial) {
  // A shortcut passes over the edges above it, which were taken all the same.
  for (auto& [branch, edge] : edges_) {
    if (edge.last_taken < serial) continue;
    for (Edge* above = edge.parent; above != nullptr && above->last_taken < serial;
         above = above->parent) {
      above->last_taken = serial;
    }
  }
  std::erase_if(edges_, [&](const auto& entry) { return entry.second.last_taken < serial; });
}

}  // namespace pycontext
