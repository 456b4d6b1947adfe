#include "request/log_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <utility>

#include "base/hash.hpp"
#include "base/temporary_file.hpp"

namespace pycontext {

LogFile::LogFile(int descriptor, std::string name)
    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-vararg)
    : descriptor_(fcntl(descriptor, F_DUPFD_CLOEXEC, 0)), name_(std::move(name)) {}

LogFile::~LogFile() {
  if (is_open()) close(descriptor_);
}

std::string LogFile::read(std::uint64_t offset, std::size_t size, std::uint64_t code) const {
  std::string bytes(size, '\0');
  if (read_at(descriptor_, offset, bytes) != 0 || hash(bytes) != code)
    throw SpoolError(name_ + " changed while it was read: was it rotated? Read a copy of it");
  return bytes;
}

}  // namespace pycontext
