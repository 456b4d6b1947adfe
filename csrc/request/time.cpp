#include "request/time.hpp"

#include <chrono>
#include <cmath>

#include "base/utf8.hpp"
#include "json/parser.hpp"

namespace pycontext {
namespace {

std::optional<Microseconds> from_number(double number) {
  if (!(number >= 0 && number < 1e20)) return std::nullopt;
  const double scale = number < 1e11 ? 1e6 : number < 1e14 ? 1e3 : number < 1e17 ? 1 : 1e-3;
  return std::llround(number * scale);
}

class IsoReader {
 public:
  explicit IsoReader(std::string_view text) : rest_(text) {}

  std::optional<Microseconds> read() {
    namespace chrono = std::chrono;
    const chrono::year year(digits(4));
    take("-/");
    const chrono::month month(static_cast<unsigned>(digits(2)));
    take("-/");
    const auto date = year / month / digits(2);
    chrono::microseconds time{};
    if (take("Tt ")) {
      time = hours_and_minutes();
      if (take(":") || at_digit()) time += chrono::seconds(digits(2));
      if (take(".,")) time += fraction();
      time -= zone_offset();
    }
    if (!valid_ || !rest_.empty() || !date.ok()) return std::nullopt;
    return (chrono::sys_days(date) + time).time_since_epoch().count();
  }

 private:
  [[nodiscard]] bool at_digit() const { return !rest_.empty() && utf8::is_digit(rest_.front()); }

  bool take(std::string_view any) {
    if (rest_.empty() || any.find(rest_.front()) == std::string_view::npos) return false;
    rest_.remove_prefix(1);
    return true;
  }

  int digits(int count) {
    int number = 0;
    for (; count > 0 && at_digit(); --count, rest_.remove_prefix(1)) {
      number = (number * 10) + (rest_.front() - '0');
    }
    valid_ = valid_ && count == 0;
    return number;
  }

  std::chrono::minutes hours_and_minutes() {
    const int hours = digits(2);
    return std::chrono::minutes((hours * 60) + (take(":") || at_digit() ? digits(2) : 0));
  }

  std::chrono::microseconds fraction() {
    int total = 0;
    for (int unit = 100'000; at_digit(); unit /= 10) total += unit * digits(1);
    return std::chrono::microseconds(total);
  }

  std::chrono::minutes zone_offset() {
    take(" ");
    if (rest_.starts_with("UTC") || rest_.starts_with("GMT")) rest_.remove_prefix(3);
    if (take("+")) return hours_and_minutes();
    if (take("-")) return -hours_and_minutes();
    take("Zz");
    return {};
  }

  std::string_view rest_;
  bool valid_ = true;
};

}  // namespace

std::optional<Microseconds> read_time(const Value& value) {
  if (const auto number = value.number()) return from_number(*number);
  if (!value.is(Kind::Text)) return std::nullopt;
  const auto text = utf8::trim(value.text());
  if (text.find_first_not_of("0123456789.") != std::string_view::npos)
    return IsoReader(text).read();
  Arena unused;
  return read_time(json::try_parse(text, unused));
}

}  // namespace pycontext
