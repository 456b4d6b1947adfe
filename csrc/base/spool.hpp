#pragma once
#include <array>
#include <cstddef>
#include <cstdint>
#include <future>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes_map.hpp"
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
  struct Chunk {
    std::string_view bytes;
    Place place = 0;
    Chunk* next = nullptr;  ///< What last followed it.
  };
  /// A copy of some of the file. Most reads are short, and near an earlier one.
  struct Page {
    Place start = ~Place{0};
    std::array<char, 4096> bytes{};
  };

  Chunk& chunk_at(std::string_view rest, Chunk* guess);
  Place put(std::string_view record, bool lists_extents);
  void read_file(Place place, std::span<char> out, Place end) const;
  void write_buffer();
  void finish_writing();

  std::size_t buffer_bytes_;
  std::string buffer_;
  std::string leaving_;        ///< What came before the buffer. Another thread is writing it.
  std::uint64_t written_ = 0;  ///< That included.
  TemporaryFile file_;
  std::future<void> writing_;  ///< It is destroyed first, which waits for the thread.
  Arena chunk_memory_;
  BytesMap<Chunk*> chunks_;
  Chunk* first_chunk_ = nullptr;  ///< Of the last similar record.
  mutable std::vector<Page> pages_;
};

}  // namespace pycontext
