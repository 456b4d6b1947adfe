#pragma once
#include <cstddef>
#include <cstdint>
#include <future>
#include <span>
#include <string>
#include <string_view>

#include "base/digest_map.hpp"
#include "base/temporary_file.hpp"

namespace pycontext {

/// Records that may be needed again, and that no budget of memory could hold. They go to a
/// temporary file that has no name, and that is made only once the buffer is full.
/// Its methods throw `SpoolError`.
class Spool {
 public:
  using Place = std::uint64_t;
  static constexpr std::size_t kBufferBytes = std::size_t{4} << 20;

  explicit Spool(std::size_t buffer_bytes = kBufferBytes) : buffer_bytes_(buffer_bytes) {}

  Place put(std::string_view record);
  /// For a record that is likely to be much like recent ones. What it repeats is not written again.
  Place put_similar(std::string_view record);
  [[nodiscard]] std::string get(Place place) const;

  // For bytes whose number the caller knows.
  Place append(std::string_view bytes);
  void read(Place place, std::span<char> out) const;

 private:
  Place put(std::string_view record, bool lists_extents);
  void write_buffer();
  void finish_writing();

  std::size_t buffer_bytes_;
  std::string buffer_;
  std::string leaving_;        ///< What came before the buffer. Another thread is writing it.
  std::uint64_t written_ = 0;  ///< That included.
  TemporaryFile file_;
  std::future<void> writing_;  ///< It is destroyed first, which waits for the thread.
  DigestMap<Place> chunks_;
};

}  // namespace pycontext
