#pragma once
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "base/arena.hpp"
#include "json/parser.hpp"

namespace pycontext::json {

inline constexpr std::size_t kMaxRecordBytes = std::size_t{256} << 20;

struct Place {
  std::uint64_t line = 1;
  std::uint64_t offset = 0;
};

class RecordSink {
 public:
  RecordSink() = default;
  RecordSink(const RecordSink&) = delete;
  RecordSink& operator=(const RecordSink&) = delete;
  virtual ~RecordSink() = default;

  /// Consumes one object. If that throws a `SyntaxError`, it must leave no trace.
  virtual void read(Parser& parser, Place place) = 0;
  virtual void reject(Place place, std::string_view reason) = 0;
};

/// Finds the objects in a stream: one per line, pretty-printed, or the items of an array.
/// It passes over comments and Markdown's fences. After a bad record it carries on with the next
/// one.
class RecordSplitter {
 public:
  explicit RecordSplitter(Place start = {}) : place_(start), line_start_(start.offset) {}

  /// Returns how many bytes it used. The caller passes the rest again, with more after it.
  std::size_t split(std::string_view input, bool is_last, RecordSink& sink);

  /// Of the next byte that it will look at.
  [[nodiscard]] Place place() const { return place_; }

 private:
  // Each step returns the bytes that it used, and 0 when it needs more input.
  std::size_t step(std::string_view rest, bool is_last, RecordSink& sink);
  std::size_t read_record(std::string_view rest, bool is_last, RecordSink& sink);
  std::size_t drop_line(std::string_view rest);
  std::size_t give_up(std::string_view rest, std::string_view reason, RecordSink& sink);
  [[nodiscard]] std::uint64_t column() const { return place_.offset - line_start_; }

  Place place_;
  std::uint64_t line_start_;
  bool in_array_ = false;
  bool dropping_line_ = false;
  /// Set while inside a bad pretty-printed record: the column at which the next one starts.
  std::optional<std::uint64_t> resume_column_;
  Arena scratch_{std::size_t{1} << 14};
};

}  // namespace pycontext::json
