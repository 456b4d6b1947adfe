#pragma once
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "request/request.hpp"

namespace pycontext::transcripts {

using Names = std::set<std::string>;

/// The first few, and how many more there are.
[[nodiscard]] std::string listing(const std::multiset<std::string>& names);

/// What a transcript shows between two calls of a conversation, which may explain why the second
/// was cold. `pycontext/findings/signs.py` has the names and their wording.
class Signs {
 public:
  void note(std::string_view name, std::string_view detail = {});
  /// A setting as some line states it. A missing value changes nothing, and a list is a set.
  void observe(std::string_view name, const Value& value);
  /// Whether this is the first call since the compaction of that number.
  bool passes(std::uint64_t compaction);
  /// For the next call. A setting that was changed and changed back is no sign.
  [[nodiscard]] std::vector<Sign> take();
  /// For a call that another file has too. The first that is this file's own continues it.
  void pass_copy(std::uint64_t compaction);

 private:
  struct State {
    std::string word;
    std::optional<Names> names;
    bool operator==(const State&) const = default;
  };
  struct Setting {
    std::string name;
    State now;
    std::optional<State> at_last_call;
  };

  std::vector<Sign> events_;
  std::vector<Setting> settings_;
  std::uint64_t compaction_ = 0;
};

/// Adds the sign, or gives it another detail.
void set_sign(std::vector<Sign>& signs, std::string_view name, std::string detail = {});

}  // namespace pycontext::transcripts
