#pragma once
#include <string>
#include <string_view>

#include "formats/request_reader.hpp"
#include "tokens/call.hpp"

/// A stretch of a log, counted, with each distinct message and piece once: what a worker sends to
/// the node that replays. Both must run the same build, since this is no stored format.
namespace pycontext::digests {

/// A request that continues another, or that the template rejects, is left for the replay to count.
void count_ahead(Batch& batch, CallCounter& counter);

[[nodiscard]] std::string write(Batch& batch);

/// `start` is where the stretch stands in its file. Throws `std::length_error` if it is cut short.
[[nodiscard]] Batch read(std::string_view digest, Reading& reading, json::Place start);

}  // namespace pycontext::digests
