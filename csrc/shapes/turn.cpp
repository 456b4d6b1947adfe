#include <algorithm>
#include <utility>

#include "request/error_text.hpp"
#include "request/spelling.hpp"
#include "shapes/part_list.hpp"

namespace pycontext {
namespace {

constexpr std::string_view kBillingHeader = "x-anthropic-billing-header:";

class TurnReader {
 public:
  explicit TurnReader(PartList& parts) : parts_(&parts), message_(&parts.message()) {}

  void read_turn() {
    const Value logged = message_->logged;
    const auto role = logged["role"].text();
    const auto type = logged["type"].text();
    if (role.empty() && !type.empty() && type != "message") {
      read_item(logged, type);
      return;
    }
    if (role.empty() && !logged["parts"].is(Kind::List)) {
      message_->problem = "a message has no role";
      return;
    }
    if (role == "system" || role == "developer") {
      parts_->start(Role::System, Bucket::System);
    } else if (role == "tool" || role == "function") {
      parts_->start(Role::Tool, Bucket::ToolResults);
    } else {
      const bool is_model = role == "assistant" || role == "model";
      parts_->start(is_model ? Role::Assistant : Role::User, Bucket::Conversation);
    }
    read_chat_fields(logged);
    if (logged["parts"].is(Kind::List)) {
      message_->is_chat_shaped = false;
      read_blocks(".parts", logged["parts"]);
    }
    if (type == "message") message_->is_chat_shaped = false;
    parts_->mark(logged);
    const auto is_result = [](const Part& part) { return part.bucket == Bucket::ToolResults; };
    if (std::ranges::any_of(message_->parts, is_result)) message_->role = Role::Tool;
  }

  void read_system() {
    const Value logged = message_->logged;
    parts_->start(Role::System, Bucket::System);
    message_->is_chat_shaped = false;
    const bool has_parts = logged["parts"].is(Kind::List);
    read_blocks(has_parts ? ".parts" : "", has_parts ? logged["parts"] : logged);
    if (message_->parts.size() > 1 && message_->parts.front().text.starts_with(kBillingHeader)) {
      message_->parts.front().kind = PartKind::Attribution;
    }
  }

 private:
  void read_chat_fields(const Value& logged) {
    for (const std::string_view path : {".reasoning_content", ".thinking", ".reasoning"}) {
      if (logged[path.substr(1)].is_missing()) continue;
      parts_->add(PartKind::Reasoning, path, logged[path.substr(1)]);
      break;
    }
    read_blocks(".content", logged["content"]);
    if (message_->role == Role::Tool) {
      for (Part& part : message_->parts) {
        part.call_id = logged["tool_call_id"].text();
        part.name = logged["name"].text();
        part.is_error = looks_like_error(part.text);
      }
    }
    std::size_t index = 0;
    for (const Value& call : logged["tool_calls"].items()) {
      const auto path = indexed(".tool_calls", index++);
      const bool wrapped = call["function"].is(Kind::Object);
      const Value function = wrapped ? call["function"] : call;
      parts_->next_block();
      parts_->add_call(path + (wrapped ? ".function.arguments" : ".arguments"),
                       function["arguments"], function["name"], call["id"]);
      parts_->mark(call);
    }
    if (const Value call = logged["function_call"]; call.is(Kind::Object)) {
      parts_->next_block();
      parts_->add_call(".function_call.arguments", call["arguments"], call["name"], {});
    }
  }

  /// An item of the Responses API that is not a message.
  void read_item(const Value& item, std::string_view type) {
    message_->is_chat_shaped = false;
    const bool is_output = type.ends_with("_output");
    parts_->start(is_output ? Role::Tool : Role::Assistant,
                  is_output ? Bucket::ToolResults : Bucket::Conversation);
    if (type == "function_call") {
      parts_->add_call(".arguments", item["arguments"], item["name"], item["call_id"]);
    } else if (type == "custom_tool_call") {
      parts_->add_call(".input", item["input"], item["name"], item["call_id"]);
    } else if (is_output && !item["output"].is_missing()) {
      read_result(".output", item["output"], item["call_id"], {});
    } else if (type == "reasoning" && !item["content"].items().empty()) {
      read_blocks(".content", item["content"]);
      for (Part& part : message_->parts) part.kind = PartKind::Reasoning;
    } else {
      // The id is all that stays the same when a client sends an output item back.
      parts_->add(PartKind::Media, "", item["id"].is(Kind::Text) ? item["id"] : item).logged = item;
    }
  }

  void read_blocks(const std::string& path, const Value& content) {
    if (content.is_missing() || (content.is(Kind::Text) && content.size == 0)) return;
    if (!content.is(Kind::List)) {
      if (!in_result_) parts_->next_block();
      parts_->add(PartKind::Text, path, content);
      return;
    }
    std::size_t index = 0;
    for (const Value& block : content.items()) {
      if (!in_result_) parts_->next_block();
      const auto place = indexed(path, index++);
      if (!read_prose(place, block)) {
        const std::size_t before = message_->parts.size();
        read_structure(place, block);
        const bool is_media =
            message_->parts.size() == before + 1 && message_->parts.back().kind == PartKind::Media;
        if (!is_media) message_->is_chat_shaped = false;
      }
      parts_->mark(block);
    }
  }

  bool read_prose(const std::string& path, const Value& block) {
    if (block.is(Kind::Text)) {
      parts_->add(PartKind::Text, path, block);
    } else if (block["text"].is(Kind::Text)) {
      parts_->add(block["thought"].is_true() ? PartKind::Reasoning : PartKind::Text, path + ".text",
                  block["text"]);
    } else if (block["refusal"].is(Kind::Text)) {
      parts_->add(PartKind::Text, path + ".refusal", block["refusal"]);
    } else {
      return false;
    }
    return true;
  }

  void read_structure(const std::string& path, const Value& block) {
    const auto type = block["type"].text();
    if (type == "tool_use") {
      parts_->add_call(path + ".input", block["input"], block["name"], block["id"]);
    } else if (type == "tool_result") {
      read_result(path + ".content", block["content"], block["tool_use_id"], {}).is_error |=
          block["is_error"].is_true();
    } else if (type == "thinking" && block["thinking"].size > 0) {
      parts_->add(PartKind::Reasoning, path + ".thinking", block["thinking"]);
    } else if (type == "document" && block["source"]["type"].text() == "text") {
      parts_->add(PartKind::Text, path + ".source.data", block["source"]["data"]).is_document =
          true;
    } else if (type == "search_result") {
      parts_->add(PartKind::Text, path, parts_->without_marker(block)).is_document = true;
    } else if (!type.empty() || !read_untyped(path, block)) {
      parts_->add(PartKind::Media, path, block);
      message_->traits.image |=
          type.find("image") != std::string_view::npos || !block["image"].is_missing();
    }
  }

  /// Bedrock and Gemini name a block by its key.
  bool read_untyped(const std::string& path, const Value& block) {
    constexpr std::string_view kThought = "reasoningContent.reasoningText.text";
    if (const Value use = block["toolUse"]; !use.is_missing()) {
      parts_->add_call(path + ".toolUse.input", use["input"], use["name"], use["toolUseId"]);
    } else if (const Value result = block["toolResult"]; !result.is_missing()) {
      read_result(path + ".toolResult.content", result["content"], result["toolUseId"], {})
          .is_error |= result["status"].text() == "error";
    } else if (const auto [key, call] = spelled(block, "functioncall"); !call.is_missing()) {
      parts_->add_call(dotted(path, key.text()) + ".args", call["args"], call["name"], call["id"]);
    } else if (const auto [name, answer] = spelled(block, "functionresponse");
               !answer.is_missing()) {
      read_result(dotted(path, name.text()) + ".response", answer["response"], answer["id"],
                  answer["name"]);
    } else if (at_path(block, kThought).is(Kind::Text)) {
      parts_->add(PartKind::Reasoning, dotted(path, kThought), at_path(block, kThought));
    } else if (!block["json"].is_missing()) {
      parts_->add(PartKind::Text, path + ".json", block["json"]);
    } else {
      return !block["cachePoint"].is_missing();
    }
    return true;
  }

  /// Returns its first part.
  Part& read_result(const std::string& path, const Value& content, const Value& id,
                    const Value& name) {
    const std::size_t first = message_->parts.size();
    const bool was_in_result = std::exchange(in_result_, true);
    read_blocks(path, content);
    in_result_ = was_in_result;
    if (message_->parts.size() == first) parts_->add(PartKind::Text, path, Value::of_text(""));
    for (Part& part : std::span(message_->parts).subspan(first)) {
      part.bucket = Bucket::ToolResults;
      part.call_id = id.text();
      part.name = name.text();
      part.is_error = looks_like_error(part.text);
    }
    return message_->parts[first];
  }

  PartList* parts_;
  Message* message_;
  bool in_result_ = false;
};

}  // namespace

void read_turn(PartList& parts) { TurnReader(parts).read_turn(); }
void read_system(PartList& parts) { TurnReader(parts).read_system(); }

}  // namespace pycontext
