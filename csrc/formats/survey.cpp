#include "formats/survey.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <vector>

#include "base/utf8.hpp"
#include "formats/start_time.hpp"
#include "request/spelling.hpp"

namespace pycontext {
namespace {

bool is_letter(char c) { return utf8::to_lower(c) >= 'a' && utf8::to_lower(c) <= 'z'; }

/// A word counts whole. Of other text, only its kind of start and of end, and an id's prefix.
std::uint64_t skeleton_of(std::string_view text) {
  constexpr std::size_t kLongestWord = 32;
  constexpr std::size_t kLongestPrefix = 4;
  text = utf8::trim(text);
  if (text.size() <= kLongestWord && std::ranges::none_of(text, utf8::is_digit)) return hash(text);
  // JSON in a string is looked into.
  constexpr std::string_view kOpenings[] = {"{", "[{", "[[", "[\"", "[ ", "[\n", "\"{", "\"["};
  if (std::ranges::any_of(kOpenings, [&](auto one) { return text.starts_with(one); }))
    return hash(text);
  const auto letters =
      static_cast<std::size_t>(std::ranges::find_if_not(text, is_letter) - text.begin());
  const bool has_prefix =
      letters <= kLongestPrefix && (text[letters] == '_' || text[letters] == '-');
  const bool is_number = text.find_first_not_of("0123456789.") == std::string_view::npos;
  const char last = is_letter(text.back()) || utf8::is_digit(text.back()) ? 'a' : text.back();
  return combine(hash(text.substr(0, has_prefix ? letters : 0)), is_number ? 0 : utf8::byte(last));
}

std::uint64_t skeleton_of(const Value& value, std::size_t depth) {
  constexpr std::size_t kDeepest = 5;
  auto code = static_cast<std::uint64_t>(value.kind);
  if (depth == kDeepest) return code;
  if (value.is(Kind::Text)) return skeleton_of(value.text());
  for (const auto& [key, inner] : value.members())
    code = combine(combine(code, hash(key.text())), skeleton_of(inner, depth + 1));
  std::vector<std::uint64_t> items;
  for (const Value& item : value.items()) items.push_back(skeleton_of(item, depth + 1));
  if (!items.empty()) code = combine(combine(code, items.front()), items.back());
  std::ranges::sort(items);
  items.erase(std::ranges::unique(items).begin(), items.end());
  return combine(code, hash(bytes_of(items)));
}

/// Nothing if it needs more of the file.
std::optional<Survey> survey_start(std::string_view text, bool is_all) {
  constexpr std::size_t kMostRecords = 16;
  if (!text.starts_with('{')) return Survey();
  // A text log may have some lines of JSON.
  for (auto end = text.find('\n'); end < text.size() - 1; end = text.find('\n', end + 1)) {
    if (std::string_view("{} \t\r\n").find(text[end + 1]) == std::string_view::npos)
      return Survey();
  }
  Survey found;
  Arena arena(std::size_t{1} << 13);
  json::Parser parser(text, arena);
  try {
    for (std::size_t i = 0; i < kMostRecords && !found.first_time; ++i) {
      if (is_all && parser.rest().find_first_not_of(" \t\r\n") == std::string_view::npos) break;
      const Value record = parser.value();
      if (i == 0) found.skeleton = skeleton_of(record, 0) | 1;
      const auto [kind, time] = read_time(first_field(record, kTimeNames));
      if (kind == LoggedTime::Kind::Moment) found.first_time = time;
    }
  } catch (const json::SyntaxError& error) {
    if (error.ran_out && !is_all) return std::nullopt;
  }
  return found;
}

}  // namespace

bool read_start(const std::string& path, std::size_t size, std::string& text) {
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-vararg)
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return false;
  if (text.size() < size) text.resize(size);
  std::size_t done = 0;
  for (ssize_t got = 0; done < size && (got = read(file, &text[done], size - done)) > 0;)
    done += static_cast<std::size_t>(got);
  close(file);
  return done == size;
}

Survey survey(const std::string& path, std::size_t size) {
  thread_local std::string text;
  for (const std::size_t most : {std::size_t{1} << 13, std::size_t{1} << 18}) {
    const std::size_t wanted = std::min(size, most);
    if (!read_start(path, wanted, text)) break;
    if (const auto found = survey_start({text.data(), wanted}, wanted == size)) return *found;
  }
  return {};
}

}  // namespace pycontext
