#pragma once
#include <cstdint>
#include <optional>
#include <string>

#include "request/request.hpp"

namespace pycontext {

/// What the start of a file shows, found without building anything.
struct Survey {
  /// Equal where first records have the same keys, types and short words, and so one format.
  /// 0 unless the file is plain JSON objects in UTF-8.
  std::uint64_t skeleton = 0;
  std::optional<Microseconds> first_time;  ///< Of the first record that plainly has one.
};

[[nodiscard]] Survey survey(const std::string& path, std::size_t size);

/// The first `size` bytes. False if it cannot be read, or is shorter.
[[nodiscard]] bool read_start(const std::string& path, std::size_t size, std::string& text);

}  // namespace pycontext
