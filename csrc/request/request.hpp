#pragma once
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "base/hash.hpp"
#include "base/prefetch.hpp"
#include "request/history.hpp"
#include "request/record.hpp"
#include "request/usage.hpp"

namespace pycontext {

/// Since 1970, in UTC.
using Microseconds = std::int64_t;

/// What picks a call's prices, beside its time and its length.
struct Tariff {
  std::string provider;
  std::string model;  ///< As it is billed, which may be more exact than the request's name for it.
  std::string tier;   ///< Such as "batch" or "flex". Empty for the standard one.
  bool is_regional = false;

  auto operator<=>(const Tariff&) const = default;
};

/// Who served a call. Many requests share one, and none changes it.
struct Service {
  std::string model;
  std::string provider;  ///< Whose cache it met: a maker, a cloud, a gateway or an engine.
  Tariff tariff;
};

/// The names under which the request was logged, for paths.
struct Fields {
  std::string_view system;  ///< Empty unless the first message stands in a field of its own.
  std::string_view messages = "messages";
  std::string_view tools = "tools";
  bool is_one_string = false;  ///< The last message is the whole of its field.

  [[nodiscard]] bool is_completion() const { return messages == "prompt"; }
};

/// How a request of the Responses API continues what the server holds.
struct Link {
  std::string parent;
  std::string id;  ///< Empty if no later request can continue it.
};

/// How much of the prompt the log holds.
enum class Fidelity : std::uint8_t {
  Whole,
  Reformatted,  ///< In a tracer's own shape, which has no cache markers and may leave parts out.
  Incomplete,   ///< Parts are missing, or all of it.
};

struct Location {
  std::uint32_t file = 0;
  std::uint32_t nth = 1;  ///< Among the requests of its line, as in `LOG:LINE:N`.
  std::uint64_t line = 0;
};

/// Something that happened since a conversation's last call. `diagnosis/cold.cpp` has the names.
struct Sign {
  std::string name;
  std::string detail;
};

struct Counted;

/// A new member that is read from the log must be listed in `tokens/transfer.hpp` too.
struct Request {
  Location location;
  std::uint64_t offset = 0;  ///< With `size`, the record's bytes in its file.
  std::uint64_t size = 0;
  std::uint64_t fresh_bytes = 0;  ///< The memory that it shares with no earlier request.
  std::optional<Microseconds> time;
  Microseconds lead = 0;  ///< How long before `time` it started, if it is dated by its answer.
  std::optional<Microseconds> duration;     ///< From the start of the call to its end.
  std::optional<Microseconds> first_token;  ///< From its start to the first token of the answer.
  std::shared_ptr<Service> service;         ///< The reader always sets it.

  // Each of these is empty if the log does not say.
  std::string id;
  std::string session;
  std::string project;
  std::string cache_salt;
  Messages messages;
  HistoryPtr history = History::empty();  ///< The interned form of `messages`.
  MessagePtr tools;                       ///< Null if there are none.
  MessagePtr settings;  ///< The other fields that shape the prompt; null if there are none.
  bool add_generation_prompt = true;
  bool continue_final_message = false;

  Fields fields;
  Link link;
  std::size_t inherited = 0;  ///< The messages, after the system's, that came through `link`.
  std::size_t compacted = 0;  ///< The messages, after the system's, that a summary replaced.
  bool is_partial = false;    ///< The server holds some of the prompt, and the log does not.
  Fidelity fidelity = Fidelity::Whole;
  bool has_assumed_marker = false;
  std::optional<std::vector<Sign>> signs;  ///< Set for the calls of a transcript.
  /// The hash of the logger's own id for the call or, without any id, of the host's name. Or 0.
  std::uint64_t logged_as = 0;
  std::uint64_t conversation = 0;  ///< The hash of the name that the log gives it; 0 without one.
  std::vector<std::uint32_t> prompt_tokens;  ///< Of a completion that was sent as ids.
  std::string unknown_parameter;
  std::vector<std::optional<std::string>> labels;  ///< The fields that the user groups by.
  std::shared_ptr<const Record> record;            ///< Kept only where a policy is to rewrite it.

  Messages reply;                           ///< Empty if the log has no response.
  std::vector<std::uint32_t> reply_tokens;  ///< As they were sampled, if the log has them.
  bool is_reply_cut = false;                ///< It ran into the limit, so it has no end marker.
  Counts usage;
  std::shared_ptr<Usage> whole_usage;  ///< Only if it has more than those counts.
  std::shared_ptr<Counted> counted;    ///< Set if another machine has counted its tokens.
  /// How many of its blocks no earlier request sent. Only a run on Ray sets it.
  std::optional<std::uint32_t> new_blocks;

  [[nodiscard]] const std::string& model() const { return service->model; }
  [[nodiscard]] const std::string& provider() const { return service->provider; }
  [[nodiscard]] const Tariff& tariff() const { return service->tariff; }
  [[nodiscard]] auto served_by() const { return std::tie(model(), provider()); }
  /// With a range of time, a request that is earlier, or has no time, only warms the cache.
  [[nodiscard]] bool counts_from(std::optional<Microseconds> since) const {
    return !since || (time && *time >= *since);
  }
  /// What the provider reported beside the counts.
  [[nodiscard]] const Usage& details() const {
    static const Usage none;
    return whole_usage ? *whole_usage : none;
  }
  [[nodiscard]] const Counts& stated_usage() const {
    const auto& top_level = details().top_level;
    return top_level ? *top_level : usage;
  }
  void set_usage(const Usage& reported) {
    usage = reported;
    whole_usage = reported.has_details() ? std::make_shared<Usage>(reported) : nullptr;
  }
  [[nodiscard]] Value setting(std::string_view dotted_path) const {
    return settings ? at_path(settings->logged, dotted_path) : Value();
  }
  /// The fingerprint of the first message that is not the system's.
  [[nodiscard]] std::uint64_t opening() const { return history->opening; }
  /// Equal for the turns of a conversation whose text is incomplete. 0 if nothing tells.
  [[nodiscard]] std::uint64_t thread() const {
    if (conversation != 0) return conversation;
    return session.empty() ? opening() : combine(hash(session), opening());
  }
  /// The opening system messages, which `history` leaves out.
  [[nodiscard]] std::span<const MessagePtr> instructions() const {
    return std::span(messages).first(messages.size() - history->size);
  }
  /// Of the head of the prompt, which is the tools and the instructions.
  [[nodiscard]] std::uint64_t head_fingerprint() const {
    std::uint64_t code = tools ? tools->fingerprint : 0;
    for (const auto& message : instructions()) code = combine(code, message->fingerprint);
    return code;
  }
  /// Those of the messages and the tools together.
  [[nodiscard]] Traits traits() const {
    Traits all = tools ? history->traits | tools->traits : history->traits;
    for (const auto& message : instructions()) all = all | message->traits;
    return all;
  }
  /// The tools that the messages define.
  [[nodiscard]] std::vector<const Part*> added_tools() const {
    std::vector<const Part*> added;
    if (!traits().added_tool) return added;
    for (const auto& message : messages) {
      if (!message->traits.added_tool) continue;
      for (const Part& part : message->parts) {
        if (part.kind == PartKind::Definition) added.push_back(&part);
      }
    }
    return added;
  }
  /// Loads what its pointers lead to, `depth` steps on, for its newest messages.
  void prefetch_at(std::size_t depth) const {
    constexpr std::size_t kNewest = 2;
    const auto newest = std::span(messages).last(std::min(messages.size(), kNewest));
    if (depth == 0) {
      prefetch(newest.data());
      prefetch(history.get());
      return;
    }
    for (const MessagePtr& message : newest) {
      if (depth == 1) prefetch(message.get());
      if (depth == 2) prefetch(message->parts.data());
    }
  }
  [[nodiscard]] std::string path_of_message(std::size_t index) const {
    if (index >= instructions().size()) index += compacted;
    const std::size_t first = fields.system.empty() ? 0 : 1;
    if (index < first) return std::string(fields.system);
    if (index < first + inherited) return "previous_response_id";
    if (fields.is_one_string) return std::string(fields.messages);
    return std::string(fields.messages) + '[' + std::to_string(index - first - inherited) + ']';
  }
};

/// Keyed by `Request::served_by`. Each of those has its own cache.
template <class T>
using ByModel = std::map<std::tuple<std::string, std::string>, T, std::less<>>;

struct Skipped {
  Location location;
  std::string reason;
};

struct Batch {
  std::vector<Request> requests;
  std::vector<Skipped> skipped;
  std::uint64_t unreadable_times = 0;
  std::tuple<Location, std::string, std::string> unreadable_time;  ///< The first's key and value.
  std::uint64_t records = 0;    ///< Those that the core has cut from the bytes, but for summaries.
  std::uint64_t left_out = 0;   ///< Valid records of calls that no model ran.
  std::uint64_t failed = 0;     ///< Those of them that got an error.
  std::uint64_t summaries = 0;  ///< Records that sum up the others.
  std::uint64_t fresh_bytes = 0;

  void take(Batch& other) {
    for (Request& request : std::exchange(other.requests, {})) {
      fresh_bytes += request.fresh_bytes;
      requests.push_back(std::move(request));
    }
  }
};

}  // namespace pycontext
