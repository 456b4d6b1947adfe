#include "transcripts/signs.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "json/writer.hpp"

namespace pycontext::transcripts {

std::string listing(const std::multiset<std::string>& names) {
  constexpr std::size_t kShown = 3;
  std::string text;
  auto name = names.begin();
  for (std::size_t i = 0; i < std::min(names.size(), kShown); ++i)
    text.append(i > 0 ? ", " : "").append(*name++);
  if (names.size() > kShown) text += " and " + std::to_string(names.size() - kShown) + " more";
  return text;
}

void set_sign(std::vector<Sign>& signs, std::string_view name, std::string detail) {
  const auto known = std::ranges::find(signs, name, &Sign::name);
  (known == signs.end() ? signs.emplace_back(Sign{std::string(name), {}}) : *known).detail =
      std::move(detail);
}

void Signs::note(std::string_view name, std::string_view detail) {
  if (std::ranges::count(events_, name, &Sign::name) == 0)
    events_.push_back({std::string(name), std::string(detail)});
}

void Signs::observe(std::string_view name, const Value& value) {
  if (value.is_missing()) return;
  auto setting = std::ranges::find(settings_, name, &Setting::name);
  if (setting == settings_.end()) setting = settings_.insert(setting, {std::string(name), {}, {}});
  State& now = setting->now;
  now.names.reset();
  if (value.is(Kind::List)) {
    Names names;
    for (const Value& item : value.items()) names.insert(json::as_text(item));
    now = {{}, std::move(names)};
  } else if (value.is(Kind::Text)) {
    now.word = value.text();
  } else {
    now.word = json::compact(value);
  }
}

bool Signs::passes(std::uint64_t compaction) {
  return compaction > std::exchange(compaction_, std::max(compaction, compaction_));
}

std::vector<Sign> Signs::take() {
  auto signs = std::exchange(events_, {});
  for (auto& [name, now, before] : settings_) {
    if (before == now) continue;
    if (before && before->names && now.names) {
      std::multiset<std::string> changed;
      std::ranges::set_symmetric_difference(*before->names, *now.names,
                                            std::inserter(changed, changed.end()));
      set_sign(signs, name, listing(changed));
    } else if (before) {
      set_sign(signs, name, before->word + " to " + now.word);
    }
    before = now;
  }
  return signs;
}

void Signs::pass_copy(std::uint64_t compaction) {
  std::ignore = take();
  passes(compaction);
  note("fork");
}

}  // namespace pycontext::transcripts
