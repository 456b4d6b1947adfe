#pragma once
#include <cstdint>
#include <string>

#include "json/writer.hpp"
#include "request/request.hpp"

namespace pycontext {

enum class Section : std::uint8_t { Tools, System, Messages };

/// A setting of a request that a cache takes as part of the prefix.
struct Parameter {
  std::string path;                  ///< "images" stands for whether the request has any.
  Section section = Section::Tools;  ///< Where the prefix starts to depend on it.
  std::string default_json;          ///< Naming this value equals leaving the parameter out.

  /// As compact JSON; empty for the default.
  [[nodiscard]] std::string value_in(const Request& request) const {
    if (path == "images") return request.traits().image ? "true" : "";
    const Value value = request.setting(path);
    if (value.is_missing()) return {};
    auto text =
        json::write(value, {.item_separator = ",", .key_separator = ":", .sort_keys = true}).text;
    return text == default_json ? std::string() : text;
  }
};

}  // namespace pycontext
