#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "logs/message.hpp"

namespace pycontext {

/// Since 1970, in UTC.
using Microseconds = std::int64_t;

/// What the provider reported. `prompt_tokens` includes the cached ones.
struct Usage {
  std::optional<std::uint64_t> prompt_tokens;
  std::optional<std::uint64_t> cached_tokens;
};

struct Location {
  std::uint32_t file = 0;
  std::uint64_t line = 0;
};

struct Request {
  Location location;
  std::uint64_t offset = 0;  ///< With `size`, the record's bytes in its file.
  std::uint64_t size = 0;
  std::uint64_t fresh_bytes = 0;  ///< The memory that it shares with no earlier request.
  std::optional<Microseconds> time;

  std::string model;
  std::string cache_salt;
  std::vector<MessagePtr> messages;
  MessagePtr tools;     ///< Null if there are none.
  MessagePtr settings;  ///< The other fields that shape the prompt; null if there are none.
  bool add_generation_prompt = true;
  bool continue_final_message = false;

  MessagePtr reply;  ///< Null if the log has no response.
  Usage usage;
};

struct Skipped {
  Location location;
  std::string reason;
};

struct Batch {
  std::vector<Request> requests;
  std::vector<Skipped> skipped;
  std::uint64_t unreadable_times = 0;
  std::uint64_t fresh_bytes = 0;
};

}  // namespace pycontext
