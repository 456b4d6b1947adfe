#include "request/response_chains.hpp"

#include "json/writer.hpp"

namespace pycontext {
namespace {

/// Stands in for what the server holds, so that it matches no other conversation's.
MessagePtr missing_history(const std::string& id) {
  return read_message(R"({"type":"item_reference","id":)" + json::compact(Value::of_text(id)) + '}',
                      Field::Message);
}

}  // namespace

void ResponseChains::complete(Request& request) {
  // A parent's instructions are not inherited.
  const std::size_t first = request.fields.system.empty() ? 0 : 1;
  if (!request.link.parent.empty()) {
    const auto parent = held_.find(digest(request.link.parent));
    const Messages inherited =
        parent ? messages_of(*parent) : Messages{missing_history(request.link.parent)};
    request.messages.insert(request.messages.begin() + static_cast<std::ptrdiff_t>(first),
                            inherited.begin(), inherited.end());
    request.history = histories_.intern(request.messages);
    request.inherited = inherited.size();
    request.fresh_bytes += messages_.take_new_bytes() + histories_.take_new_bytes();
    request.is_partial = request.is_partial || !parent || parent->is_partial;
  }
  if (!request.link.id.empty()) remember(request, first);
}

Messages ResponseChains::messages_of(const Held& held) {
  std::vector<Spool::Place> places(held.size);
  spool_.read(held.list, writable_bytes_of(places));
  Messages messages;
  messages.reserve(places.size());
  for (const auto place : places) messages.push_back(messages_.get(place));
  return messages;
}

void ResponseChains::remember(const Request& request, std::size_t first) {
  std::vector<Spool::Place> places;
  places.reserve(request.messages.size() + request.reply.size());
  for (const auto part : {std::span(request.messages).subspan(first), std::span(request.reply)}) {
    for (const MessagePtr& message : part)
      messages_.keep_in_reach(message, places.emplace_back(messages_.put(*message)));
  }
  // A warm-up has no reply to lack.
  const bool lacks_reply = request.reply.empty() && request.usage.output_tokens != 0;
  // A conversation's id is stored again with each turn.
  held_.find_or_add(digest(request.link.id), {}) = {spool_.append(bytes_of(places)),
                                                    static_cast<std::uint32_t>(places.size()),
                                                    request.is_partial || lacks_reply};
}

}  // namespace pycontext
