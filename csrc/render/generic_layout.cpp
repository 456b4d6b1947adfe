#include "render/generic_layout.hpp"

#include <algorithm>
#include <utility>

#include "request/detail.hpp"

namespace pycontext::render {
namespace {

// The estimate counts each control character as one token, like a model's special tokens.
constexpr std::string_view kBlockMark = "\x06";
constexpr std::string_view kSchemaStart(&kSchemaMark, 1);

std::string_view header(Role role) {
  switch (role) {
    case Role::System: return "\x01";
    case Role::Assistant: return "\x02";
    case Role::Catalogue: return "\x03";
    default: return "\x04";
  }
}

bool forces_tool(const Request& request) {
  const Value choice = request.setting("tool_choice");
  const auto type = (choice.is(Kind::Object) ? choice["type"] : choice).text();
  return request.tools &&
         (type == "any" || type == "tool" || type == "required" || type == "function" ||
          !choice["any"].is_missing() || !choice["tool"].is_missing());
}

bool thinks(const Request& request) {
  return request.setting("thinking.type").text() == "enabled" ||
         request.setting("additionalModelRequestFields.thinking.type").text() == "enabled";
}

bool is_web_tool(const Part& tool) {
  return tool.name.starts_with("web_") &&
         tool.logged["type"].text().starts_with(std::string(tool.name) + "_2");
}

class Writer {
 public:
  Writer(const Conventions& conventions, const Server& server, std::vector<Value>& spans)
      : rules_(&conventions), server_(&server), spans_(&spans) {}

  void write(const Request& request) {
    catalogue_ = request.tools.get();
    detail_ = detail_of(request.setting("media_resolution").text());
    if (request.tools) write_tools(*request.tools);
    if (request.settings) write_settings(*request.settings);
    const auto last_question =
        std::ranges::find(request.messages.rbegin(), request.messages.rend(), Role::User,
                          [](const auto& message) { return message->role; });
    bool has_begun = false;
    for (auto message = request.messages.begin(); message != request.messages.end(); ++message) {
      // Here, a change of these parameters leaves the tools and the system prompt cached.
      if ((*message)->role != Role::System && !std::exchange(has_begun, true)) {
        const auto hidden = rules_->request + (forces_tool(request) ? rules_->forced_tool : 0) +
                            (thinks(request) ? rules_->thinking : 0) +
                            (request.traits().citations ? rules_->citations : 0);
        if (hidden > 0) start(kBlockMark, hidden - 1);
      }
      write_message(**message, rules_->drops_old_reasoning && message < last_question.base());
    }
    if (request.add_generation_prompt) start(header(Role::Assistant), rules_->message);
  }

 private:
  void start(std::string_view mark, std::size_t hidden_tokens) {
    spans_->push_back(Value::of_text(mark).with(kStartsPiece));
    write_hidden(hidden_tokens, nullptr, *spans_);
  }

  void add(std::string_view text, const Part* origin) {
    if (!text.empty()) spans_->push_back(Value::of_text(text, origin));
  }

  void start_tools(const Message& tools) {
    if (std::exchange(has_tools_, true)) return;
    start(header(Role::Catalogue), tools.is_chat_shaped ? rules_->chat_tools : rules_->other_tools);
  }

  void write_tools(const Message& tools) {
    start_tools(tools);
    // Anthropic keeps the other tools cached when its web tools are switched, so those go last.
    for (const bool web_tools : {false, true}) {
      for (const Part& tool : tools.parts) {
        if (!tool.is_deferred && is_web_tool(tool) == web_tools) write_tool(tool);
      }
    }
  }

  void write_tool(const Part& tool) {
    start_tools(*tool.owner);
    start(kSchemaStart, rules_->tool);
    add(tool.text, &tool);
  }

  void load_deferred(std::string_view name) {
    if (catalogue_ == nullptr) return;
    const auto tool = std::ranges::find(catalogue_->parts, name, &Part::name);
    if (tool == catalogue_->parts.end() || !tool->is_deferred) return;
    write_tool(*tool);
    start(kBlockMark, 0);
  }

  void write_settings(const Message& settings) {
    for (const Part& part : settings.parts) {
      const bool is_schema = part.kind == PartKind::Definition;
      if (is_schema && !rules_->shows_schema) continue;
      start(is_schema ? kSchemaStart : kBlockMark, is_schema ? rules_->schema : 0);
      add(part.text, &part);
    }
  }

  void write_message(const Message& message, bool drops_reasoning) {
    // Messages of one speaker are merged, so it makes no difference if a client splits them.
    const auto own_header = header(message.role);
    const bool is_merged = std::exchange(last_header_, own_header) == own_header;
    if (!is_merged)
      start(own_header, message.role == Role::System ? rules_->system : rules_->message);
    bool follows_header = !is_merged;
    const Part* previous = nullptr;
    for (const Part& part : message.parts) {
      if (server_->drops(part)) continue;
      if (part.kind == PartKind::Reasoning && drops_reasoning) continue;
      if (part.kind == PartKind::Definition) {
        if (!part.is_deferred) write_tool(part);
        follows_header = false;
        previous = nullptr;
        continue;
      }
      if (previous == nullptr || !continues_header(part, *previous))
        write_separator(part, previous, std::exchange(follows_header, false));
      if (part.kind == PartKind::ToolCall) add(part.name, &part);
      if (part.is_reference) load_deferred(part.text);
      server_->write(part, detail_, *spans_);
      previous = &part;
    }
  }

  void write_separator(const Part& part, const Part* previous, bool follows_header) {
    const auto is_prose = [](const Part& candidate) {
      return candidate.kind != PartKind::ToolCall && candidate.kind != PartKind::Reasoning;
    };
    const bool continues = previous != nullptr && is_prose(part) && is_prose(*previous) &&
                           part.bucket == previous->bucket && part.call_id == previous->call_id;
    if (continues && !rules_->separates_parts) {
      add("\n", previous);
    } else if (part.kind == PartKind::ToolCall) {
      start(kBlockMark, rules_->tool_call);
    } else if (part.bucket == Bucket::ToolResults && !continues) {
      start(kBlockMark, rules_->tool_result);
    } else if (!follows_header || !is_prose(part)) {
      start(kBlockMark, 0);
    }
  }

  const Conventions* rules_;
  const Server* server_;
  std::vector<Value>* spans_;
  const Message* catalogue_ = nullptr;
  Detail detail_ = Detail::Auto;
  bool has_tools_ = false;
  std::string_view last_header_;
};

}  // namespace

Provenance GenericLayout::render(const Request& request, std::vector<Value>& spans) {
  Writer(conventions_, server, spans).write(request);
  return Provenance::Traced;
}

}  // namespace pycontext::render
