#pragma once
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

#include "formats/services.hpp"
#include "formats/trace.hpp"
#include "json/records.hpp"
#include "request/message_store.hpp"
#include "request/request.hpp"
#include "shapes/body.hpp"

namespace pycontext {

/// What the readers of one run share. They must take turns.
struct Reading {
  explicit Reading(std::size_t store_bytes) : store(store_bytes) {}

  MessageStore store;
  Services services;
  std::shared_ptr<Trace>
      trace;  ///< Gets the records of a block-hash trace; if null, they are skipped.
  std::vector<std::shared_ptr<const LogFile>> open_files;
  std::vector<std::string> label_paths;  ///< Dotted, in the wrapper or the body.
  bool keeps_records = false;
  bool keeps_failed = false;
  bool changes_model = false;  ///< The calls are replayed as another model's.
};

/// What the reader of a format knows of a call, and no field of a record can say.
struct Annotations {
  Fidelity fidelity = Fidelity::Whole;
  std::string conversation;  ///< Requests with one name are one conversation, whatever their text.
  std::optional<std::vector<Sign>> signs;
  Value labels;      ///< More fields to group by.
  Value usage_time;  ///< When its usage was logged.
};

class RequestReader;

/// A format that the core reads, and whose records are not one to a request.
class RecordFormat {
 public:
  RecordFormat() = default;
  RecordFormat(const RecordFormat&) = delete;
  RecordFormat& operator=(const RecordFormat&) = delete;
  virtual ~RecordFormat() = default;

  /// Consumes one object. If that throws a `SyntaxError`, it must leave no trace.
  virtual void read(json::Parser& parser, std::uint64_t line, RequestReader& reader,
                    Batch& batch) = 0;
  /// Adds the calls that it still holds.
  virtual void finish(RequestReader& reader, Batch& batch) = 0;
};

/// For the reason why a record is skipped.
[[nodiscard]] std::string its_keys(const Value& record);

/// Turns the records of one log into requests. They come as JSON text, or as values.
class RequestReader final : private json::RecordSink {
 public:
  RequestReader(std::shared_ptr<Reading> reading, std::uint32_t file, json::Place start = {})
      : reading_(std::move(reading)), file_(file), splitter_(start), values_added_(start.offset) {}

  /// For a file whose own bytes `read` will get. Past a few files it does nothing.
  void keep_open(int descriptor, std::string name);
  /// Returns how many bytes it used. The caller passes the rest again, with more after it.
  std::size_t read(std::string_view input, bool is_last, Batch& batch);
  void add(const Value& record, std::uint64_t line, const Annotations& annotations, Batch& batch);
  void skip(std::uint64_t line, std::string_view reason, Batch& batch) const;
  /// Call it at the end of the log.
  void finish(Batch& batch);

  [[nodiscard]] MessageStore& store() { return reading_->store; }
  [[nodiscard]] std::uint64_t line() const { return splitter_.place().line; }

  std::vector<std::string> ignored_times;  ///< The keys of fields that only seem to date a call.
  std::shared_ptr<RecordFormat> format;    ///< Null for requests and their wrappers.

 private:
  void read(json::Parser& parser, json::Place place) override;
  void reject(json::Place place, std::string_view reason) override;

  void start_record();
  /// Counts one more request on the line.
  Location next_on(std::uint64_t line);
  /// Returns the request that it added to the batch, if any.
  Request* build(const Value& whole, json::Place place, const Annotations& annotations);
  void read_other_record(const std::vector<Body>& levels, json::Place place);
  void add_levels(const Value& object, std::size_t depth, std::vector<Body>& levels);
  Value unquote_body(std::string_view text, std::size_t depth);

  std::shared_ptr<Reading> reading_;
  std::uint32_t file_;
  std::weak_ptr<const LogFile> open_file_;
  json::RecordSplitter splitter_;
  Batch* batch_ = nullptr;
  std::size_t last_batch_size_ = 0;
  Arena scratch_;
  std::uint64_t values_added_;
  std::vector<Location> recent_ = std::vector<Location>(1);  ///< The last request of some lines.
};

}  // namespace pycontext
