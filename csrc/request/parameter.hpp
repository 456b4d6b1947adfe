#pragma once
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "request/request.hpp"

namespace pycontext {

enum class Section : std::uint8_t { Tools, System, Messages };

/// A setting of a request that a cache takes as part of the prefix.
class Parameter {
 public:
  /// `rule` is an entry of `parameters` in rules.toml. The paths "images" and "citations" stand for
  /// whether the request has any.
  Parameter(std::string_view dotted_path, const Value& rule);

  std::string path;
  Section section;  ///< Where the prefix starts to depend on it.

  /// The value in force. All the ways to spell one value give the same text.
  [[nodiscard]] std::string value_in(const Request& request) const;
  /// Where the request names it; empty if it does not.
  [[nodiscard]] std::string path_in(const Request& request) const;

 private:
  [[nodiscard]] std::string canonical(const Value& value) const;

  std::vector<std::string> ignored_keys_;
  std::map<std::string, std::string, std::less<>> aliases_;
  std::string default_;
};

}  // namespace pycontext
