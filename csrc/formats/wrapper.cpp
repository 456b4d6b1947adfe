#include "formats/wrapper.hpp"

#include <algorithm>
#include <array>

#include "json/writer.hpp"
#include "request/spelling.hpp"
#include "request/time.hpp"
#include "shapes/response.hpp"
#include "shapes/usage.hpp"

namespace pycontext::wrapper {
namespace {

using namespace std::string_view_literals;

constexpr std::array kModelNames = {"model"sv, "modelid"sv, "modelname"sv};
constexpr std::array kSessionNames = {"conversationid"sv, "sessionid"sv, "threadid"sv};
constexpr std::array kIdNames = {"requestid"sv, "customid"sv};
constexpr std::array kProviderNames = {"provider"sv, "customllmprovider"sv};
constexpr std::array kProjectNames = {"project"sv, "projectname"sv, "projectid"sv};
constexpr std::array kUrlNames = {"url"sv, "endpoint"sv, "path"sv, "uri"sv};

/// Gemini and Bedrock name the model only in the URL.
std::string model_in(std::string_view url) {
  for (const auto lead : {"/models/"sv, "/model/"sv}) {
    const auto start = url.find(lead);
    if (start == std::string_view::npos) continue;
    url.remove_prefix(start + lead.size());
    std::string name(url.substr(0, lead == "/models/" ? url.find(':') : url.rfind('/')));
    if (const auto colon = name.find("%3A"); colon != std::string::npos)
      name.replace(colon, 3, ":");
    return name;
  }
  return {};
}

}  // namespace

bool names_request(std::string_view key) {
  return std::ranges::any_of(kRequestNames, [&](auto name) { return is_spelling_of(key, name); });
}

bool has_only_usage(const Value& record) {
  constexpr std::size_t kLongestLabel = 200;
  const Value response = first_field(record, kResponseNames);
  const auto is_beside = [&](const Member& member) {
    constexpr std::array kNames = {"usage"sv, "metadata"sv, "choices"sv, "tags"sv};
    const auto spells = [&](auto name) { return is_spelling_of(member.key.text(), name); };
    const bool is_plain = member.value.is(Kind::Text) ? member.value.size < kLongestLabel &&
                                                            !member.value.text().starts_with('[') &&
                                                            !member.value.text().starts_with('{')
                                                      : member.value.size == 0;
    return is_plain || std::ranges::any_of(kNames, spells) ||
           std::ranges::any_of(kResponseNames, spells);
  };
  const auto is_chat = [](const Value& holder) {
    return read_usage(holder["usage"]).output_tokens || read_usage(holder).output_tokens;
  };
  return (is_chat(record) || is_chat(response)) && std::ranges::all_of(record.members(), is_beside);
}

bool read(std::span<const Body> levels, bool is_stored, MessageStore& store, Arena& scratch,
          Request& request) {
  const Value outermost = levels.back().others();
  const Response response = read_response(first_field(outermost, kResponseNames), scratch);
  request.usage = response.usage.prompt_tokens ? response.usage : read_usage(outermost["usage"]);
  if (!request.usage.prompt_tokens) request.usage = read_usage(outermost);
  request.reply_tokens = response.tokens;
  request.is_reply_cut = response.is_cut;
  for (const auto& message : response.messages) {
    auto reply = store.intern(message, Field::Message);
    if (reply->role != Role::User && reply->problem.empty())
      request.reply.push_back(std::move(reply));
  }
  if (request.fields.messages == "input" && request.link.id.empty() && is_stored)
    request.link.id = response.id;

  bool names_a_time = false;
  for (auto level = levels.rbegin(); level != levels.rend(); ++level) {
    if (request.model.empty()) request.model = first_field(level->others(), kModelNames).text();
    if (request.model.empty())
      request.model = model_in(first_field(level->others(), kUrlNames).text());
    if (request.time) continue;
    const Value time = first_field(level->others(), kTimeNames);
    names_a_time = names_a_time || !time.is_missing();
    request.time = read_time(time);
  }
  if (request.model.empty()) request.model = response.model;
  if (!request.time) request.time = response.created;
  request.session = first_field(outermost, kSessionNames).text();
  request.provider = first_field(outermost, kProviderNames).text();
  request.project = first_field(outermost, kProjectNames).text();
  request.id = response.id.empty() ? first_field(outermost, kIdNames).text() : response.id;
  request.is_batch = outermost["service_tier"].text() == "batch";
  return names_a_time;
}

std::optional<std::string> label(std::span<const Body> levels, const Value& labels,
                                 std::string_view path, const Request& request) {
  if (path == "model" && !request.model.empty()) return request.model;
  std::vector<Value> holders{labels};
  for (auto level = levels.rbegin(); level != levels.rend(); ++level)
    holders.push_back(level->others());
  for (const Value& holder : holders) {
    const Value value = holder[path].is_missing() ? at_path(holder, path) : holder[path];
    if (!value.is_missing()) return json::as_text(value);
  }
  // The body is a level of its own, so the wrapper's name for it leads nowhere.
  const auto dot = path.find('.');
  if (dot == std::string_view::npos || !names_request(path.substr(0, dot))) return std::nullopt;
  return label(levels, labels, path.substr(dot + 1), request);
}

}  // namespace pycontext::wrapper
