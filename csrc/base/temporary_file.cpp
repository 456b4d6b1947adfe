#include "base/temporary_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <string>
#include <system_error>

namespace pycontext {
namespace {

std::string folder() {
  const char* chosen = std::getenv("TMPDIR");  // NOLINT(concurrency-mt-unsafe): the core sets none.
  return chosen != nullptr && *chosen != '\0' ? chosen : "/tmp";
}

[[noreturn]] void fail(int error) {
  throw SpoolError("cannot keep a temporary file in " + folder() +
                   " (set TMPDIR): " + std::generic_category().message(error));
}

}  // namespace

TemporaryFile::~TemporaryFile() {
  if (file_ >= 0) close(file_);
}

void TemporaryFile::write(std::uint64_t offset, std::string_view bytes) {
  if (file_ < 0) {
    std::string path = folder() + "/pycontext-XXXXXX";
    file_ = mkostemp(path.data(), O_CLOEXEC);
    if (file_ < 0 || unlink(path.c_str()) != 0) fail(errno);
  }
  while (!bytes.empty()) {
    const auto size = pwrite(file_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (size < 0 && errno == EINTR) continue;
    if (size < 0) fail(errno);
    offset += static_cast<std::size_t>(size);
    bytes.remove_prefix(static_cast<std::size_t>(size));
  }
}

void TemporaryFile::read(std::uint64_t offset, std::span<char> out) const {
  if (const int error = read_at(file_, offset, out)) fail(error);
}

int read_at(int file, std::uint64_t offset, std::span<char> out) {
  while (!out.empty()) {
    const auto size = pread(file, out.data(), out.size(), static_cast<off_t>(offset));
    if (size < 0 && errno == EINTR) continue;
    if (size <= 0) return size < 0 ? errno : EIO;
    offset += static_cast<std::size_t>(size);
    out = out.subspan(static_cast<std::size_t>(size));
  }
  return 0;
}

}  // namespace pycontext
