#include "base/spool.hpp"

#include <algorithm>
#include <vector>

namespace pycontext {
namespace {

struct Header {
  std::uint64_t size : 63;
  std::uint64_t lists_extents : 1;
};

struct Extent {
  Spool::Place place;
  std::uint64_t size;
};

/// The last 8 words alone decide on a cut, so equal stretches of tokens are cut alike wherever they
/// stand.
std::size_t chunk_size(std::string_view bytes) {
  constexpr std::size_t kShortest = 64;
  constexpr std::size_t kLongest = 4096;
  constexpr std::uint64_t kOneIn64 = ~std::uint64_t{0} / 64;
  const std::size_t most = std::min(bytes.size(), kLongest);
  std::uint64_t code = 0;
  for (std::size_t at = 0; at + sizeof(std::uint32_t) <= most; at += sizeof(std::uint32_t)) {
    code = (code << 8) + load_short(bytes.substr(at, sizeof(std::uint32_t)));
    if (code * kOddA < kOneIn64 && at >= kShortest) return at;
  }
  return most;
}

}  // namespace

Spool::Place Spool::put(std::string_view record) { return put(record, false); }

Spool::Place Spool::put(std::string_view record, bool lists_extents) {
  const Header header{record.size() & (~std::uint64_t{0} >> 1), lists_extents};
  const Place place = append(bytes_of(std::span(&header, 1)));
  append(record);
  return place;
}

Spool::Place Spool::put_similar(std::string_view record) {
  constexpr std::size_t kChunksKept = std::size_t{1} << 16;
  if (chunks_.size() > kChunksKept) chunks_ = {};
  std::vector<Extent> extents;
  while (!record.empty()) {
    const auto chunk = record.substr(0, chunk_size(record));
    record.remove_prefix(chunk.size());
    const Place end = written_ + buffer_.size();
    const Place place = chunks_.find_or_add(digest(chunk), end);
    if (place == end) append(chunk);
    if (extents.empty() || extents.back().place + extents.back().size != place)
      extents.push_back({place, 0});
    extents.back().size += chunk.size();
  }
  return put(bytes_of(extents), true);
}

std::string Spool::get(Place place) const {
  Header header{};
  read(place, {reinterpret_cast<char*>(&header), sizeof header});
  std::vector<Extent> extents{{place + sizeof header, header.size}};
  if (header.lists_extents) {
    extents.resize(header.size / sizeof(Extent));
    read(place + sizeof header, writable_bytes_of(extents));
  }
  std::string record;
  for (const Extent extent : extents) {
    record.resize(record.size() + extent.size);
    read(extent.place, std::span(record).last(extent.size));
  }
  return record;
}

Spool::Place Spool::append(std::string_view bytes) {
  const Place place = written_ + buffer_.size();
  if (buffer_.size() + bytes.size() > buffer_bytes_) {
    write_out(buffer_);
    buffer_.clear();
  }
  if (bytes.size() > buffer_bytes_) {
    write_out(bytes);
  } else {
    buffer_ += bytes;
  }
  return place;
}

void Spool::read(Place place, std::span<char> out) const {
  const std::size_t on_disk = std::min<Place>(out.size(), written_ - std::min(place, written_));
  file_.read(place, out.first(on_disk));
  if (on_disk < out.size())
    buffer_.copy(out.data() + on_disk, out.size() - on_disk, place + on_disk - written_);
}

void Spool::write_out(std::string_view bytes) {
  file_.write(written_, bytes);
  written_ += bytes.size();
}

}  // namespace pycontext
