#pragma once
#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "formats/request_reader.hpp"
#include "transcripts/claude_signs.hpp"
#include "transcripts/owners.hpp"
#include "transcripts/turn.hpp"

namespace pycontext::transcripts::claude {

/// A call that later lines may add to.
struct HeldCall {
  std::uint64_t name = 0;
  std::uint64_t line = 0;
  std::shared_ptr<Path> path;
  TurnPtr prompt;
  TurnPtr answer;  ///< It has two messages: all of its blocks, and their tools' results.
  std::string time;
  std::vector<Sign> signs;
  Record facts;    ///< The wrapper's other fields, and `labels`.
  Record outcome;  ///< The response's fields, but for its content.
  Record usage;
  std::string usage_time;

  void add_to(Batch& batch, RequestReader& reader) const;
};
using HeldPtr = std::shared_ptr<HeldCall>;

/// One of Claude Code's transcripts. It holds the usage of each call, and most of its messages.
class Transcript final : public RecordFormat {
 public:
  /// If it `holds_copies`, it asks only in `is_first` whether another file has a call.
  Transcript(std::string file, std::shared_ptr<Owners> owners, bool holds_copies)
      : file_(std::move(file)), owners_(std::move(owners)), holds_copies_(holds_copies) {}

  void read(json::Parser& parser, std::uint64_t line, RequestReader& reader, Batch& batch) override;
  void finish(RequestReader& reader, Batch& batch) override;

  /// Consumes a line, and tells whether that is of a call that failed.
  /// Throws `std::invalid_argument` for one of another shape.
  bool add_line(json::Parser& parser, std::uint64_t number);
  /// The oldest calls, until there are no more than `kept`.
  std::vector<HeldPtr> release(std::size_t kept);
  void release(const HeldPtr& call);
  [[nodiscard]] bool is_first(const HeldCall& call);

  static constexpr std::size_t kCallsHeld = 8;
  std::deque<HeldPtr> held;

 private:
  enum class By : std::uint8_t { Line, Latest, Answer, Call };
  struct Known {
    TurnPtr turn;
    std::uint64_t age = 0;
  };
  /// The request's id and size, for the id of an answer.
  using Asked = std::pair<std::uint64_t, std::uint64_t>;

  bool add(const Line& line, std::uint64_t number);
  TurnPtr parent(const Line& line, const std::string& context);
  TurnPtr after_event(const Line& line, TurnPtr turn);
  TurnPtr question(const Line& line, const TurnPtr& turn);
  TurnPtr answer(const Line& line, std::uint64_t number, const TurnPtr& before);
  HeldPtr start_call(const Line& line, std::uint64_t number, const TurnPtr& before);
  void replace_results(const Line& line);
  std::string_view project_of(std::string_view folder);
  bool is_first(std::uint64_t name, std::uint64_t size, std::uint64_t line);
  Signs& signs_of(const Turn& turn) { return signs_[turn.setting->conversation]; }
  [[nodiscard]] TurnPtr find(By by, const Value& name) const;
  void know(By by, const Value& name, const TurnPtr& turn);

  std::string file_;
  std::shared_ptr<Owners> owners_;
  bool holds_copies_;
  std::shared_ptr<Path> path_ = std::make_shared<Path>();
  std::unordered_map<std::uint64_t, Known> turns_;
  std::uint64_t age_ = 0;
  std::unordered_map<std::uint64_t, Asked> asked_;
  std::unordered_map<std::string, Signs> signs_;
  std::pair<std::string, std::size_t> last_project_;  ///< A folder, and the length of its project.
  Arena scratch_{std::size_t{1} << 14};
};

}  // namespace pycontext::transcripts::claude
