#pragma once
#include <vector>

#include "formats/wrapper.hpp"

namespace pycontext {

/// Parses a record, except for its messages, instructions and tools. Those repeat from line to
/// line, so they go straight to the store, and the result has the stored values in their place.
/// Without `is_whole` it leaves out the bulky fields that no reader needs.
[[nodiscard]] inline Value scan_record(json::Parser& parser, MessageStore& store, Arena& arena,
                                       bool is_whole) {
  constexpr std::size_t kUsualMembers = 8;
  std::vector<Member> members;
  members.reserve(kUsualMembers);
  parser.each_member([&](std::string_view key) {
    const char first = parser.peek();
    const auto field = first == 'n' ? std::nullopt : Body::stored_field(key);
    Value value;
    if (field == Field::Message && first == '[') {
      value = store.read_list(parser, arena);
    } else if (field && field != Field::Message) {
      value = store.read_one(parser, *field);
    } else if (first == '{' && (Body::has_more_fields(key) || wrapper::names_request(key))) {
      value = scan_record(parser, store, arena, is_whole);
    } else if (!is_whole && (key == "model_map_information" || key == "hidden_params")) {
      parser.skip();
    } else {
      value = parser.value();
    }
    if (!value.is(Kind::Undefined)) members.push_back({Value::of_text(key), value});
  });
  return Value::of_object(arena.copy<Member>(members));
}

}  // namespace pycontext
