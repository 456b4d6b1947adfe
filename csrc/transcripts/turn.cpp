#include "transcripts/turn.hpp"

#include <algorithm>
#include <atomic>
#include <ranges>

#include "json/writer.hpp"

namespace pycontext::transcripts {
namespace {

using Choose = std::function<bool(std::string_view)>;

/// A result is a message of its own, or a block of one. Nothing if it has none that is chosen.
std::optional<Value> replace_results(const Value& message, const Value& content,
                                     const Choose& is_chosen, Arena& arena) {
  const auto with_content = [&](const Value& value) {
    std::vector<Member> members(message.members().begin(), message.members().end());
    auto found = std::ranges::find(members, "content", [](auto& one) { return one.key.text(); });
    if (found == members.end()) found = members.insert(found, {Value::of_text("content"), {}});
    found->value = value;
    return Value::of_object(arena.copy<Member>(members));
  };
  const Value id = message[message["tool_call_id"].size > 0 ? "tool_call_id" : "tool_use_id"];
  if (id.is(Kind::Text) && is_chosen(id.text())) return with_content(content);
  if (message["role"].text() != "user") return std::nullopt;
  const Value listed = message["content"];
  const auto blocks = arena.copy(listed.items());
  bool has_changed = false;
  for (Value& block : blocks) {
    const auto replaced = replace_results(block, content, is_chosen, arena);
    has_changed |= replaced.has_value();
    block = replaced.value_or(block);
  }
  return has_changed ? std::optional(with_content(Value::of_list(blocks))) : std::nullopt;
}

Messages store_messages(Turn& turn, MessageStore& store) {
  Messages stored;
  for (std::string& text : turn.messages) {
    if (text.empty() || text.ends_with(R"("content":[]})")) continue;
    try {
      stored.push_back(store.intern(text, Field::Message));
    } catch (const json::SyntaxError&) {
      text.clear();
      throw;
    }
    if (const Value content = stored.back()->logged["content"];
        content.is(Kind::List) && content.size == 0)
      stored.pop_back();
  }
  return stored;
}

}  // namespace

Turn::Turn(std::shared_ptr<const Setting> setting, TurnPtr before, Texts messages, std::string time)
    : setting(std::move(setting)),
      before(std::move(before)),
      messages(std::move(messages)),
      time(std::move(time)),
      depth(this->before ? this->before->depth + 1 : 0) {}

// In a loop, since recursion over a long conversation would overflow the stack.
Turn::~Turn() {
  while (before.use_count() == 1) before = TurnPtr(std::move(before->before));
}

TurnPtr Turn::first(std::string conversation, const Value& head) {
  auto setting = std::make_shared<Setting>(
      Setting{std::move(conversation), head.size > 0 ? std::make_shared<Record>(head) : nullptr});
  return std::make_shared<Turn>(std::move(setting), nullptr, Texts(), std::string());
}

TurnPtr Turn::then(Texts next, std::string next_time) {
  if (next_time.empty()) next_time = time;
  return std::make_shared<Turn>(setting, shared_from_this(), std::move(next), std::move(next_time));
}

TurnPtr Turn::with_head(const Value& head) {
  TurnPtr next = then();
  next->setting = std::make_shared<Setting>(
      Setting{setting->conversation, std::make_shared<Record>(head), setting->compaction});
  return next;
}

TurnPtr Turn::compacted(Texts summary, std::string next_time) const {
  static std::atomic<std::uint64_t> compactions = 0;
  auto next =
      std::make_shared<Setting>(Setting{setting->conversation, setting->head, ++compactions});
  return std::make_shared<Turn>(std::move(next), nullptr, std::move(summary), std::move(next_time));
}

TurnPtr Turn::keeping(const TurnPtr& from, const TurnPtr& to) {
  TurnPtr turn = shared_from_this();
  const auto old = to ? to->path() : std::vector<TurnPtr>();
  for (auto kept = std::ranges::find(old, from); kept != old.end(); ++kept)
    turn = turn->then((*kept)->messages);
  return turn;
}

TurnPtr Turn::without_results(const Choose& is_cleared) {
  const Value cleared = Value::of_text("[Old tool result content cleared]");
  TurnPtr copy;
  for (const TurnPtr& turn : path()) {
    copy = std::make_shared<Turn>(turn->setting, copy, turn->messages, turn->time);
    for (std::string& message : copy->messages)
      message = with_results(message, cleared, is_cleared);
    if (copy->messages == turn->messages) copy->stored = turn->stored;
  }
  return copy;
}

std::vector<TurnPtr> Turn::path() {
  std::vector<TurnPtr> turns{shared_from_this()};
  while (TurnPtr earlier = turns.back()->before) turns.push_back(std::move(earlier));
  std::ranges::reverse(turns);
  return turns;
}

std::string with_results(std::string_view message, const Value& content, const Choose& is_chosen) {
  if (message.empty()) return {};
  Arena arena;
  const auto replaced =
      replace_results(json::Parser(message, arena).outline(), content, is_chosen, arena);
  return replaced ? json::compact(*replaced) : std::string(message);
}

const Messages& Path::up_to(const TurnPtr& last, MessageStore& store) {
  std::vector<const TurnPtr*> fresh;
  const TurnPtr* turn = &last;
  for (; *turn && !((*turn)->depth < turns_.size() && turns_[(*turn)->depth].first == *turn);
       turn = &(*turn)->before)
    fresh.push_back(turn);
  turns_.resize(*turn ? (*turn)->depth + 1 : 0);
  messages_.resize(turns_.empty() ? 0 : turns_.back().second);
  for (const TurnPtr* next : std::views::reverse(fresh)) {
    auto& stored = (*next)->stored;
    if (!stored) stored = store_messages(**next, store);
    messages_.insert(messages_.end(), stored->begin(), stored->end());
    turns_.emplace_back(*next, messages_.size());
  }
  return messages_;
}

void Path::changed(Turn& turn) {
  turn.stored.reset();
  turns_.resize(std::min(turns_.size(), turn.depth));
}

}  // namespace pycontext::transcripts
