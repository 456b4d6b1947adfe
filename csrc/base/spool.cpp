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
  if (chunks_.bytes() > 2 * buffer_bytes_) {
    chunks_ = {};
    chunk_memory_.reset();
    first_chunk_ = nullptr;
  }
  std::vector<Extent> extents;
  for (Chunk** link = &first_chunk_; !record.empty(); link = &(*link)->next) {
    const Chunk& chunk = *(*link = &chunk_at(record, *link));
    record.remove_prefix(chunk.bytes.size());
    if (extents.empty() || extents.back().place + extents.back().size != chunk.place)
      extents.push_back({chunk.place, 0});
    extents.back().size += chunk.bytes.size();
  }
  return put(bytes_of(extents), true);
}

Spool::Chunk& Spool::chunk_at(std::string_view rest, Chunk* guess) {
  if (guess != nullptr && rest.starts_with(guess->bytes)) return *guess;
  const auto bytes = rest.substr(0, chunk_size(rest));
  if (const auto* known = chunks_.find(bytes)) return *known->value;
  auto* chunk = chunk_memory_.allocate<Chunk>(1);
  return *std::construct_at(chunk, Chunk{chunks_.insert(bytes, chunk).key, append(bytes)});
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
  if (const auto [start, part] = next_until(on_disk); !part.empty())
    read_file(start, part, on_disk);
  if (const auto [start, part] = next_until(written_); !part.empty())
    leaving_.copy(part.data(), part.size(), start - on_disk);
  if (!out.empty()) buffer_.copy(out.data(), out.size(), place - written_);
}

void Spool::read_file(Place place, std::span<char> out, Place end) const {
  constexpr std::size_t kPageBytes = sizeof(Page::bytes);
  constexpr std::size_t kPages = 256;
  while (!out.empty()) {
    const Place start = place - (place % kPageBytes);
    if (out.size() > kPageBytes || start + kPageBytes > end) return file_.read(place, out);
    pages_.resize(kPages);
    Page& page = pages_[start / kPageBytes % kPages];
    if (page.start != start) file_.read(start, page.bytes);
    page.start = start;
    const std::size_t size = std::min<std::size_t>(out.size(), start + kPageBytes - place);
    std::copy_n(&page.bytes[place - start], size, out.begin());
    out = out.subspan(size);
    place += size;
  }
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
