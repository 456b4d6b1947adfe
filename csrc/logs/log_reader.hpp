#pragma once
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

#include "json/records.hpp"
#include "logs/message_store.hpp"
#include "logs/request.hpp"
#include "logs/trace.hpp"

namespace pycontext {

/// Turns the bytes of one log into requests. Readers that share a store must take turns.
class LogReader {
 public:
  /// The records of a block-hash trace go to `trace`, and are skipped if that is null.
  LogReader(std::shared_ptr<MessageStore> store, std::shared_ptr<Trace> trace, std::uint32_t file,
            json::Place start = {})
      : store_(std::move(store)), trace_(std::move(trace)), file_(file), splitter_(start) {}

  /// Returns how many bytes it used. The caller passes the rest again, with more behind it.
  std::size_t read(std::string_view input, bool is_last, Batch& batch);

  [[nodiscard]] std::uint64_t line() const { return splitter_.line(); }

 private:
  std::shared_ptr<MessageStore> store_;
  std::shared_ptr<Trace> trace_;
  std::uint32_t file_;
  json::RecordSplitter splitter_;
};

}  // namespace pycontext
