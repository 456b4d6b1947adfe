#pragma once
#include "base/arena.hpp"
#include "request/request.hpp"

/// LiteLLM's logging payloads, and the rows of its table of spend logs.
namespace pycontext::litellm {

[[nodiscard]] bool is_record(const Value& record);

/// Such a record may have counts, which are LiteLLM's own.
[[nodiscard]] bool has_failed(const Value& record);

/// False for a failure, a hit in LiteLLM's own cache of responses, an embedding and the like.
[[nodiscard]] bool reached_a_model(const Value& record);

/// Adds what the record has beside the request and the response.
void complete(Request& request, const Value& record, Arena& scratch);

}  // namespace pycontext::litellm
