#include "request/parameter.hpp"

#include <algorithm>

#include "json/writer.hpp"
#include "request/spelling.hpp"

namespace pycontext {
namespace {

/// Converse hands the model its own parameters in this field.
Member model_fields(const Request& request) {
  return request.settings ? find_field(request.settings->logged, "additionalmodelrequestfields")
                          : Member();
}

Section section_named(std::string_view name) {
  if (name == "messages") return Section::Messages;
  return name == "system" ? Section::System : Section::Tools;
}

}  // namespace

Parameter::Parameter(std::string_view dotted_path, const Value& rule)
    : path(dotted_path), section(section_named(rule["from"].text())) {
  for (const Value& key : rule["ignores"].items()) ignored_keys_.emplace_back(key.text());
  for (const auto& [alias, value] : rule["aliases"].members())
    aliases_.emplace(alias.text(), value.text());
  default_ = canonical(rule["default"]);
}

std::string Parameter::value_in(const Request& request) const {
  if (path == "images") return request.traits().image ? "some" : "none";
  if (path == "citations") return request.traits().citations ? "on" : "off";
  Value value = request.setting(path);
  if (value.is_missing()) value = at_path(model_fields(request).value, path);
  return value.is_missing() ? default_ : canonical(value);
}

std::string Parameter::path_in(const Request& request) const {
  if (!request.setting(path).is_missing()) return path;
  const auto [key, fields] = model_fields(request);
  return at_path(fields, path).is_missing() ? "" : std::string(key.text()) + '.' + path;
}

std::string Parameter::canonical(const Value& value) const {
  std::vector<Member> members;
  for (const Member& member : value.members()) {
    const bool is_off = member.value.is(Kind::Bool) && !member.value.is_true();
    if (!is_off && !member.value.is_missing() &&
        std::ranges::find(ignored_keys_, member.key.text()) == ignored_keys_.end())
      members.push_back(member);
  }
  Value plain = value.is(Kind::Object) ? Value::of_object(members) : value;
  // {"type": "auto"} and {"auto": {}} are both "auto".
  if (members.size() == 1) {
    const auto& [key, inner] = members.front();
    if (key.text() == "type") plain = inner;
    if (inner.is(Kind::Object) && inner.size == 0) plain = key;
  }
  if (plain.is(Kind::Object))
    return json::write(plain, {.item_separator = ",", .key_separator = ":", .sort_keys = true})
        .text;
  const auto alias = aliases_.find(plain.text());
  return alias == aliases_.end() ? json::as_text(plain) : alias->second;
}

}  // namespace pycontext
