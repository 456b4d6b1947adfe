#include "logs/message.hpp"

#include <array>
#include <string>

#include "base/hash.hpp"
#include "json/parser.hpp"
#include "json/writer.hpp"

namespace pycontext {
namespace {

std::uint64_t unordered_hash(const Value& value) {
  auto code = static_cast<std::uint64_t>(value.kind);
  switch (value.kind) {
    case Kind::Text:
    case Kind::BigInt: return hash(value.text());
    case Kind::List:
      for (const Value& item : value.items()) code = combine(code, unordered_hash(item));
      return code;
    case Kind::Object:
      for (const auto& [key, item] : value.members()) {
        if (key.text() != "cache_control") code += combine(hash(key.text()), unordered_hash(item));
      }
      return code;
    default: return combine(code, static_cast<std::uint64_t>(value.integer));
  }
}

std::string indexed(std::string_view path, std::size_t index) {
  return std::string(path) + '[' + std::to_string(index) + ']';
}

class PartReader {
 public:
  explicit PartReader(Message& message) : message_(&message) {}

  void read_turn() {
    const Value logged = message_->logged;
    const auto role = logged["role"].text();
    if (role.empty()) {
      message_->problem = "a message has no role";
      return;
    }
    if (role == "system" || role == "developer") {
      start(Role::System, Bucket::System);
    } else if (role == "tool" || role == "function") {
      start(Role::Tool, Bucket::ToolResults);
    } else {
      start(role == "assistant" ? Role::Assistant : Role::User, Bucket::Conversation);
    }
    for (const std::string_view path : {".reasoning_content", ".thinking", ".reasoning"}) {
      if (logged[path.substr(1)].is_missing()) continue;
      add(PartKind::Reasoning, path, logged[path.substr(1)]);
      break;
    }
    read_content(logged["content"]);
    std::size_t index = 0;
    for (const Value& call : logged["tool_calls"].items()) {
      const auto path = indexed(".tool_calls", index++);
      const bool wrapped = call["function"].is(Kind::Object);
      read_call(wrapped ? call["function"] : call, wrapped ? path + ".function" : path);
    }
    if (logged["function_call"].is(Kind::Object))
      read_call(logged["function_call"], ".function_call");
  }

  void read_tools() {
    start(Role::Catalogue, Bucket::Tools);
    if (!message_->logged.is(Kind::List)) message_->problem = "the tools are not a list";
    std::size_t index = 0;
    for (const Value& tool : message_->logged.items()) {
      if (!tool.is(Kind::Object)) message_->problem = "a tool is not an object";
      Part& part = add(PartKind::Definition, indexed("", index++), unmarked(tool));
      part.name = (tool["function"].is(Kind::Object) ? tool["function"] : tool)["name"].text();
    }
  }

  void read_settings() {
    start(Role::Settings, Bucket::Template);
    if (const Value documents = message_->logged["documents"]; documents.is(Kind::List)) {
      add(PartKind::Text, ".documents", documents).bucket = Bucket::Conversation;
    }
  }

 private:
  void start(Role role, Bucket bucket) {
    message_->role = role;
    message_->envelope = {.bucket = bucket, .owner = message_, .logged = message_->logged};
  }

  Part& add(PartKind kind, std::string_view path, const Value& logged) {
    Arena& arena = message_->arena;
    Part part = message_->envelope;
    part.kind = kind;
    part.path = arena.copy(path);
    part.logged = logged;
    part.meaning = unordered_hash(logged);
    if (kind == PartKind::Media) {
      // Stands in for the media, so that a prefix ends where two images differ.
      part.text = arena.copy("<media " + std::to_string(part.meaning % 1'000'000'000) + '>');
      message_->has_media = true;
    } else if (!logged.is_missing()) {
      part.text = logged.is(Kind::Text) ? logged.text() : arena.copy(json::compact(logged));
    }
    return message_->parts.emplace_back(part);
  }

  void read_content(const Value& content) {
    if (content.is_missing()) return;
    if (!content.is(Kind::List)) {
      if (!content.is(Kind::Text) || content.size > 0) add(PartKind::Text, ".content", content);
      return;
    }
    std::size_t index = 0;
    for (const Value& block : content.items()) {
      const auto path = indexed(".content", index++);
      if (block.is(Kind::Text)) {
        add(PartKind::Text, path, block);
      } else if (block["text"].is(Kind::Text)) {
        add(PartKind::Text, path + ".text", block["text"]);
      } else if (block["refusal"].is(Kind::Text)) {
        add(PartKind::Text, path + ".refusal", block["refusal"]);
      } else {
        add(PartKind::Media, path, block);
      }
    }
  }

  void read_call(const Value& function, const std::string& path) {
    Part& part = add(PartKind::ToolCall, path + ".arguments", function["arguments"]);
    part.name = function["name"].text();
    part.arguments = part.text.empty() ? Value::of(Kind::Object) : part.logged;
    if (part.arguments.is(Kind::Text)) {
      try {
        json::Parser parser(part.text, message_->arena);
        part.arguments = parser.whole();
        message_->replaced_surrogate |= parser.replaced_surrogate();
      } catch (const json::SyntaxError&) {
        // Models do write broken arguments, and clients send them back as they are.
        part.arguments = part.logged;
      }
    }
    part.meaning = combine(hash(part.name), unordered_hash(part.arguments));
  }

  Value unmarked(const Value& object) {
    if (object["cache_control"].is(Kind::Undefined)) return object;
    std::vector<Member> members(object.members().begin(), object.members().end());
    std::erase_if(members,
                  [](const Member& member) { return member.key.text() == "cache_control"; });
    return Value::of_object(message_->arena.copy<Member>(members));
  }

  Message* message_;
};

}  // namespace

MessagePtr read_message(std::string_view raw, Field field) {
  auto message = std::make_shared<Message>();
  // One block mostly holds it all: the bytes, their unescaped copy, and the values.
  constexpr std::size_t kValueBytes = 512;
  const bool has_escape = raw.find('\\') != std::string_view::npos;
  message->arena = Arena((raw.size() * (has_escape ? 2 : 1)) + kValueBytes);
  message->raw = message->arena.copy(raw);
  json::Parser parser(message->raw, message->arena);
  message->logged = parser.whole();
  message->replaced_surrogate = parser.replaced_surrogate();
  PartReader reader(*message);
  switch (field) {
    case Field::Message: reader.read_turn(); break;
    case Field::Tools: reader.read_tools(); break;
    case Field::Settings: reader.read_settings(); break;
  }
  message->fingerprint = static_cast<std::uint64_t>(message->role);
  for (const Part& part : message->parts) {
    if (part.kind == PartKind::Reasoning) continue;
    message->fingerprint = combine(message->fingerprint, part.meaning);
  }
  return message;
}

}  // namespace pycontext
