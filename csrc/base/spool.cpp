#include "base/spool.hpp"

#include <algorithm>
#include <utility>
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
  if (buffer_.size() + bytes.size() > buffer_bytes_) write_buffer();
  if (bytes.size() > buffer_bytes_) {
    finish_writing();
    file_.write(written_, bytes);
    written_ += bytes.size();
  } else {
    buffer_ += bytes;
  }
  return place;
}

void Spool::read(Place place, std::span<char> out) const {
  const auto next_until = [&](Place end) {
    const auto part = out.first(std::min<Place>(out.size(), end - std::min(place, end)));
    out = out.subspan(part.size());
    return std::pair(std::exchange(place, place + part.size()), part);
  };
  const Place on_disk = written_ - leaving_.size();
  if (const auto [start, part] = next_until(on_disk); !part.empty()) file_.read(start, part);
  if (const auto [start, part] = next_until(written_); !part.empty())
    leaving_.copy(part.data(), part.size(), start - on_disk);
  if (!out.empty()) buffer_.copy(out.data(), out.size(), place - written_);
}

void Spool::write_buffer() {
  constexpr std::size_t kWorthAThread = std::size_t{1} << 19;
  finish_writing();
  leaving_.swap(buffer_);
  const auto when = leaving_.size() < kWorthAThread ? std::launch::deferred : std::launch::async;
  writing_ = std::async(when, [this, at = written_] { file_.write(at, leaving_); });
  written_ += leaving_.size();
}

void Spool::finish_writing() {
  if (writing_.valid()) writing_.get();
  leaving_.clear();
}

}  // namespace pycontext
