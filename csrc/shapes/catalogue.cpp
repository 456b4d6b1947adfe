#include "request/spelling.hpp"
#include "shapes/apis.hpp"

namespace pycontext {
namespace {

void read_entry(PartList& parts, const std::string& path, const Value& entry) {
  if (!entry.is(Kind::Object)) {
    parts.message().problem = "a tool is not an object";
  } else if (const auto [key, list] = find_field(entry, "functiondeclarations");
             list.is(Kind::List)) {
    std::size_t index = 0;
    for (const Value& tool : list.items())
      read_tool(parts, indexed(dotted(path, key.text()), index++), tool);
  } else if (find_field(entry, "cachepoint").value.is_missing()) {
    read_tool(parts, path, entry);
  }
  parts.mark(entry);
}

}  // namespace

void read_tool(PartList& parts, const std::string& path, const Value& tool) {
  Message& message = parts.message();
  constexpr std::string_view kWrappers[] = {"function", "toolspec", "custom"};
  const Value wrapped = first_field(tool, kWrappers);
  const Value function = wrapped["name"].is_missing() ? tool : wrapped;
  parts.next_block();
  Part& part = parts.add(PartKind::Definition, path, parts.without_marker(tool));
  part.bucket = Bucket::Tools;
  part.name = function["name"].text();
  part.arguments = function;
  part.is_deferred = tool["defer_loading"].is_true();
  message.traits.added_tool = message.role != Role::Catalogue;
  message.is_chat_shaped = message.is_chat_shaped && tool["function"].is(Kind::Object);
  // A provider's own tool stands for a definition that the log does not hold.
  const auto type = tool["type"].text();
  const bool is_users_own =
      !part.name.empty() && (type.empty() || type == "function" || type == "custom");
  message.traits.media = message.traits.media || !is_users_own;
  if (part.name.empty())
    part.name = type.empty() && tool.size > 0 ? tool.members()[0].key.text() : type;
}

void read_tools(PartList& parts) {
  const Value logged = parts.message().logged;
  parts.start(Role::Catalogue, Bucket::Tools);
  if (!find_field(logged, "functiondeclarations").value.is_missing()) {
    read_entry(parts, "", logged);
  } else if (!logged.is(Kind::List)) {
    parts.message().problem = "the tools are not a list";
  }
  std::size_t index = 0;
  for (const Value& entry : logged.items()) read_entry(parts, indexed("", index++), entry);
}

}  // namespace pycontext
