#pragma once
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

namespace pycontext {

/// A plain file that stays open, so that its messages can be read again and need no copy.
class LogFile {
 public:
  /// It takes a descriptor of its own.
  LogFile(int descriptor, std::string name);
  LogFile(const LogFile&) = delete;
  LogFile& operator=(const LogFile&) = delete;
  ~LogFile();

  [[nodiscard]] bool is_open() const { return descriptor_ >= 0; }
  /// Throws `SpoolError` unless the bytes still have that hash.
  [[nodiscard]] std::string read(std::uint64_t offset, std::size_t size, std::uint64_t code) const;

 private:
  int descriptor_;
  std::string name_;
};

struct PlaceInLog {
  std::weak_ptr<const LogFile> file;  ///< Weak, so that a cached message holds no file open.
  std::uint64_t offset = 0;
};

}  // namespace pycontext
