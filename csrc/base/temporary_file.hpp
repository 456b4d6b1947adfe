#pragma once
#include <cstdint>
#include <span>
#include <stdexcept>
#include <string_view>

namespace pycontext {

struct SpoolError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Fills `out` from a file. Returns 0, or the number of the error.
[[nodiscard]] int read_at(int file, std::uint64_t offset, std::span<char> out);

/// It has no name, and is made by the first write. Its methods throw `SpoolError`.
class TemporaryFile {
 public:
  TemporaryFile() = default;
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;
  ~TemporaryFile();

  void write(std::uint64_t offset, std::string_view bytes);
  void read(std::uint64_t offset, std::span<char> out) const;

 private:
  int file_ = -1;
};

}  // namespace pycontext
