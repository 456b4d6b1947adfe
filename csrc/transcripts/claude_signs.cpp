#include "transcripts/claude_signs.hpp"

#include <algorithm>

#include "json/writer.hpp"

namespace pycontext::transcripts::claude {
namespace {

bool is_among(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::count(words, word) > 0;
}

/// For a start that needs no escape, so that a long text is not parsed.
bool starts_with(const Value& text, std::string_view start) {
  return text.text().substr(text.is(Kind::Spelt) ? 1 : 0).starts_with(start);
}

void watch_command(Signs& signs, const Line& line, const Value& content) {
  if (!starts_with(content, "<command-")) return;
  constexpr std::string_view kOpener = "<command-name>";
  const auto text = line.opened(content).text();
  const auto start = text.find(kOpener);
  if (start == std::string_view::npos) return;
  const auto rest = text.substr(start + kOpener.size());
  const auto name = rest.substr(0, rest.find("</command-name>"));
  if (is_among(name, {"/mcp", "/plugin", "/reload-plugins", "/permissions"}))
    signs.note("tools-command", name);
  if (is_among(name, {"/effort", "/fast", "/model", "/output-style", "/login", "/add-dir", "/cd"}))
    signs.note("settings-command", name);
}

void watch_user(Signs& signs, const Line& line, const Value& content) {
  if (const Value asked = line["thinkingMetadata"]; is_truthy(asked["disabled"])) {
    signs.observe("thinking", Value::of_text("none"));
  } else {
    const Value* most = asked.find("maxThinkingTokens");
    signs.observe("thinking", most != nullptr ? *most : asked["level"]);
  }
  watch_command(signs, line, content);
  if (starts_with(content, "<task-notification>")) signs.note("notification");
  std::multiset<std::string> loaded;
  for (const Value& block : content.items()) {
    const Value inside = block["content"];
    for (const Value& inner : inside.items()) {
      if (inner["type"].text() == "tool_reference")
        loaded.insert(json::as_text(line.opened(inner["tool_name"])));
    }
  }
  if (!loaded.empty()) signs.note("tools-loaded", listing(loaded));
}

void watch_attachment(Signs& signs, const Line& line, const Value& attached) {
  const auto kind = attached["type"].text();
  if (attached["hookName"].text() == "SessionStart:resume") {
    signs.note("resume");
  } else if (is_among(kind,
                      {"deferred_tools_delta", "mcp_instructions_delta", "agent_listing_delta"})) {
    std::multiset<std::string> names;
    for (const auto* const key : {"addedNames", "removedNames", "addedTypes", "removedTypes"}) {
      const Value listed = line.opened(attached[key]);
      for (const Value& name : listed.items()) names.insert(json::as_text(name));
    }
    signs.note("tools-listed", listing(names));
  } else if (kind == "skill_listing") {
    signs.note("tools-listed", "skills");
  } else if (is_among(kind, {"plan_mode", "plan_mode_exit", "plan_mode_reentry", "auto_mode",
                             "auto_mode_exit"})) {
    signs.note("mode", kind);
  } else if (kind == "date_change") {
    signs.note("date", line.opened(attached["newDate"]).text());
  }
}

/// What it answers itself, on resuming a session that ended before the model had answered.
bool is_placeholder(const Value& content) {
  return content.items().size() == 1 &&
         content.items()[0]["text"].text() == "No response requested.";
}

}  // namespace

void watch_line(Signs& signs, const Line& line) {
  signs.observe("version", line.either("version", "claude_code_version"));
  signs.observe("permissions", line["permissionMode"]);
  const Value& record = line.record;
  const auto kind = record["type"].text();
  const auto subtype = record["subtype"].text();
  const Value content = record["message"]["content"];
  if (kind == "user") {
    watch_user(signs, line, content);
  } else if (kind == "assistant" && is_placeholder(content)) {
    signs.note("resume");
  } else if (subtype == "api_error" || subtype == "api_retry") {
    signs.note("retry");
  } else if (subtype == "local_command") {
    watch_command(signs, line, record["content"]);
  } else if (subtype == "init" && record["tools"].is(Kind::List)) {
    signs.observe("tools", line["tools"]);
  } else {
    watch_attachment(signs, line, record[is_truthy(record["attachment"]) ? "attachment" : "data"]);
  }
}

void watch_call(Signs& signs, const Line& line) {
  signs.observe("version", line["version"]);
  signs.observe("resume", line["sessionId"]);
  signs.observe("effort", line.either("perTurnEffort", "effort"));
  signs.observe("speed", line.opened(at_path(line.record, "message.usage.speed")));
}

void watch_tool(Signs& signs, const Line& line, const Value& block) {
  const auto name = block["name"].text();
  if (is_among(name, {"EnterPlanMode", "ExitPlanMode", "exit_plan_mode"})) signs.note("mode", name);
  if (name == "Skill") signs.note("skill", line.opened(block["input"]["skill"]).text());
}

}  // namespace pycontext::transcripts::claude
