#pragma once
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/hash.hpp"
#include "request/request.hpp"

namespace pycontext {

struct TraceRequest {
  std::optional<Microseconds> time;
  std::size_t input_tokens = 0;
  std::size_t output_tokens = 0;
  std::uint64_t conversation = 0;
  std::size_t first_block = 0;  ///< With `blocks`, its share of the trace's keys.
  std::size_t blocks = 0;       ///< The last may be partial.
};

/// A Mooncake, Qwen-Bailian or WEKA trace: requests as ids of blocks, with no text.
class Trace {
 public:
  /// Without a `block_size`, it is the records' own, or else that of their format.
  explicit Trace(std::optional<std::size_t> block_size) : given_block_size_(block_size) {}

  [[nodiscard]] static bool is_record(const Value& record);
  /// Returns why the record cannot be used; empty if it was added.
  std::string_view add(const Value& record);
  void sort_by_time();

  [[nodiscard]] std::span<const TraceRequest> requests() const { return requests_; }
  [[nodiscard]] std::span<const Digest> keys(const TraceRequest& request) const {
    return std::span(keys_).subspan(request.first_block, request.blocks);
  }
  [[nodiscard]] std::size_t block_size() const { return block_size_; }
  [[nodiscard]] std::size_t subagents_left_out() const { return subagents_left_out_; }

 private:
  std::string_view add_request(TraceRequest request, const Value& input, const Value& ids,
                               std::uint64_t seed);
  std::uint64_t bailian_conversation(const Value& record);

  std::optional<std::size_t> given_block_size_;
  std::size_t block_size_ = 0;
  std::size_t subagents_left_out_ = 0;
  std::uint64_t records_ = 0;
  std::vector<TraceRequest> requests_;
  std::vector<Digest> keys_;
  std::unordered_map<std::int64_t, std::uint64_t> conversations_;
};

}  // namespace pycontext
