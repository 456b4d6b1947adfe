#pragma once
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "analysis/ledger.hpp"
#include "cache/vllm.hpp"
#include "prefix/difference.hpp"
#include "prefix/lineage.hpp"

namespace pycontext {

/// The breaks at one place, with the first of them as the example.
struct BreakGroup {
  std::string path;
  std::uint64_t requests = 0;
  std::uint64_t lost_tokens = 0;
  Location location;
  Location previous_location;
  Excerpt excerpt;
  /// Only where the template made the difference: the excerpt must come from their prompts.
  std::optional<std::pair<Request, Request>> rewritten;
};

struct Row {
  Location location;
  Ledger ledger;
  bool is_exact = false;
  std::optional<std::string> break_path;
};

/// How many requests each remark is true of.
struct Remarks {
  std::uint64_t without_tokenizer = 0;
  std::uint64_t scaled = 0;
  std::uint64_t with_media = 0;
  std::uint64_t with_lone_surrogate = 0;
  std::uint64_t tools_dropped = 0;
  std::uint64_t tool_calls_dropped = 0;
  std::uint64_t origins_searched = 0;
  std::uint64_t output_unknown = 0;
  std::uint64_t unlike_reported = 0;
  std::uint64_t maybe_forgotten = 0;
  std::uint64_t estimated = 0;
};

struct Reported {
  std::uint64_t requests = 0;
  std::uint64_t prompt_tokens = 0;
  std::uint64_t requests_with_cached = 0;
  std::uint64_t prompt_tokens_with_cached = 0;
  std::uint64_t cached_tokens = 0;
};

struct Totals {
  std::uint64_t requests = 0;
  Ledger ledger;
  Remarks remarks;
  Reported reported;
};

/// The pass over a log: replays each call through the cache and accounts for its tokens.
class Analysis {
 public:
  Analysis(std::size_t block_size, std::size_t lineage_bytes)
      : cache_(block_size), lineage_(lineage_bytes) {}

  Row add(const CallPtr& call);

  [[nodiscard]] const Totals& totals() const { return totals_; }
  [[nodiscard]] const std::map<std::string, BreakGroup>& breaks() const { return breaks_; }

 private:
  std::string record_break(const Call& call, const Relation& relation, std::uint64_t lost);
  bool remark_on(const Call& call);

  VllmCache cache_;
  Lineage lineage_;
  Totals totals_;
  std::map<std::string, BreakGroup> breaks_;
  std::vector<Token> tokens_;
};

}  // namespace pycontext
