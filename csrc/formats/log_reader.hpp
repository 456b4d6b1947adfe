#pragma once
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

#include "formats/trace.hpp"
#include "json/records.hpp"
#include "request/message_store.hpp"
#include "request/request.hpp"

namespace pycontext {

/// What the readers of one run share. They must take turns.
struct Reading {
  explicit Reading(std::size_t store_bytes) : store(store_bytes) {}

  MessageStore store;
  std::shared_ptr<Trace>
      trace;  ///< Gets the records of a block-hash trace; if null, they are skipped.
  std::vector<std::string> label_paths;  ///< Dotted, in the wrapper or the body.
};

/// Turns the bytes of one log into requests.
class LogReader {
 public:
  LogReader(std::shared_ptr<Reading> reading, std::uint32_t file, json::Place start = {})
      : reading_(std::move(reading)), file_(file), splitter_(start) {}

  /// Returns how many bytes it used. The caller passes the rest again, with more behind it.
  std::size_t read(std::string_view input, bool is_last, Batch& batch);

  [[nodiscard]] std::uint64_t line() const { return splitter_.line(); }

 private:
  std::shared_ptr<Reading> reading_;
  std::uint32_t file_;
  json::RecordSplitter splitter_;
};

}  // namespace pycontext
