#include <pybind11/functional.h>
#include <pybind11/native_enum.h>
#include <pybind11/stl.h>

#include <algorithm>

#include "base/parallel.hpp"
#include "bindings/areas.hpp"
#include "bindings/shared_values.hpp"
#include "bindings/values.hpp"
#include "formats/request_reader.hpp"
#include "formats/start_time.hpp"
#include "formats/survey.hpp"
#include "formats/wrapper.hpp"
#include "json/writer.hpp"
#include "request/error_text.hpp"
#include "request/reorder.hpp"
#include "request/repeats.hpp"
#include "request/response_chains.hpp"

namespace pycontext::bindings {
namespace {

namespace py = pybind11;

/// The chosen members of a large JSON object, as JSON, without building the others.
std::string select_members(Bytes document, const std::vector<std::string>& names) {
  Arena arena;
  json::Parser parser(document, arena);
  std::vector<Member> chosen;
  parser.each_member([&](std::string_view key) {
    if (std::ranges::find(names, key) == names.end()) {
      parser.skip();
    } else {
      chosen.push_back({Value::of_text(key), parser.value()});
    }
  });
  return json::compact(Value::of_object(chosen));
}

std::string rewrite_json(Bytes document, bool for_output) {
  const json::Style indented{.item_separator = ",", .indent = "  ", .ensure_ascii = true};
  Arena arena;
  return json::write(json::Parser(document, arena).whole(), for_output ? indented : json::Style())
      .text;
}

/// The records of a format that Python reads, each with its line: its value, or why it has none.
class RecordList final : public json::RecordSink {
 public:
  void read(json::Parser& parser, json::Place place) override {
    records.append(py::make_tuple(place.line, SharedValues::of_process().parse(parser, false)));
  }
  void reject(json::Place place, std::string_view reason) override {
    records.append(py::make_tuple(place.line, reason));
  }

  py::list records;
};

std::pair<std::size_t, py::list> split_records(json::RecordSplitter& splitter, Bytes input,
                                               bool is_last) {
  RecordList sink;
  const std::size_t used = splitter.split(input, is_last, sink);
  return {used, sink.records};
}

std::vector<std::string> raw_messages(const Request& request) {
  std::vector<std::string> raw;
  raw.reserve(request.messages.size());
  for (const auto& message : request.messages) raw.emplace_back(message->raw);
  return raw;
}

std::vector<std::pair<std::string_view, std::string_view>> named_tools(const Request& request) {
  std::vector<std::pair<std::string_view, std::string_view>> tools;
  if (!request.tools) return tools;
  for (const Part& tool : request.tools->parts) tools.emplace_back(tool.name, tool.text);
  return tools;
}

std::optional<std::string_view> raw_of(const MessagePtr& message) {
  return message ? std::optional(message->raw) : std::nullopt;
}

void add_record(RequestReader& reader, Batch& batch, std::uint64_t line, const py::dict& record,
                std::optional<const ValueConverter*> given, Fidelity fidelity,
                std::string conversation, const py::object& signs, const py::object& labels,
                const py::object& usage_time) {
  Arena arena(std::size_t{1} << 12);
  const ValueConverter own(reader.store());
  const ValueConverter& converter = given ? **given : own;
  Annotations annotations{fidelity,
                          std::move(conversation),
                          {},
                          converter.from_python(labels, arena),
                          converter.from_python(usage_time, arena)};
  if (const Value seen = converter.from_python(signs, arena); seen.is(Kind::Object)) {
    auto& listed = annotations.signs.emplace();
    for (const auto& [name, detail] : seen.members())
      listed.push_back({std::string(name.text()), std::string(detail.text())});
  }
  reader.add(converter.from_python(record, arena), line, annotations, batch);
}

StoredMessage store_message(Reading& reading, const py::object& message) {
  Arena arena;
  return {reading.store.intern(ValueConverter().from_python(message, arena), Field::Message)};
}

using Surveyed = std::pair<std::uint64_t, std::optional<Microseconds>>;

std::vector<Surveyed> survey_files(const std::vector<std::pair<Bytes, std::size_t>>& files,
                                   std::size_t threads) {
  std::vector<Surveyed> found(files.size());
  in_parallel(files.size(), threads, [&](std::size_t i, std::size_t /*worker*/) {
    const auto [skeleton, time] = survey(std::string(files[i].first), files[i].second);
    found[i] = {skeleton, time};
  });
  return found;
}

/// False, with nothing added, if the file cannot be read to that size.
bool read_file(RequestReader& reader, Bytes path, std::size_t size, Batch& batch) {
  thread_local std::string text;
  if (!read_start(std::string(path), size, text)) return false;
  reader.read({text.data(), size}, true, batch);
  reader.finish(batch);
  return true;
}

py::frozenset names(std::span<const std::string_view> table) {
  return {py::cast(std::vector(table.begin(), table.end()))};
}

/// Drops the requests from `until` on. Of the rest, it counts those before `since` and the undated.
std::pair<std::uint64_t, std::uint64_t> cut_at(Batch& batch, Microseconds since,
                                               std::optional<Microseconds> until) {
  if (until)
    std::erase_if(batch.requests, [&](const Request& one) { return one.counts_from(until); });
  std::uint64_t earlier = 0;
  std::uint64_t undated = 0;
  for (const Request& request : batch.requests) {
    if (!request.counts_from(since)) ++(request.time ? earlier : undated);
  }
  return {earlier, undated};
}

}  // namespace

void register_logs(py::module_& module) {
  py::register_exception<json::SyntaxError>(module, "JsonError", PyExc_ValueError);
  module.attr("MAX_RECORD_BYTES") = json::kMaxRecordBytes;
  module.attr("BEFORE_ANY_TIME") = kBeforeAnyTime;
  module.attr("REQUEST_KEYS") = names(wrapper::kRequestNames);
  module.attr("RESPONSE_KEYS") = names(wrapper::kResponseNames);
  module.attr("TIME_KEYS") =
      py::tuple(py::cast(std::vector(std::begin(kTimeNames), std::end(kTimeNames))));
  module.attr("DURATION_KEYS") = names(kDurationNames);
  module.def("read_time", [](Bytes text) { return read_time(Value::of_text(text)).time; });
  module.def("select_members", &select_members, WithoutGil());
  module.def("looks_like_error", [](Bytes result) { return looks_like_error(result); });
  module.def("trim_memory", &pool::trim, WithoutGil());
  module.def("exchange_table_bytes", [](std::size_t size) { return table_bytes.exchange(size); });
  module.def("decode", [](std::string_view text) {
    Arena arena;
    json::Parser parser(text, arena);
    py::object value = SharedValues::of_process().parse(parser, true);
    if (!utf8::trim(parser.rest()).empty()) throw py::value_error("text follows the JSON value");
    return value;
  });
  module.def("each", [](const py::object& make, const py::list& items) {
    return SharedValues::of_process().each(make, items);
  });
  module.def("size_of", [](py::handle value) { return SharedValues::of_process().size_of(value); });
  module.def("forget_shared", [] { SharedValues::of_process().forget(); });
  module.def("survey", &survey_files, WithoutGil());
  module.def("rewrite_json", &rewrite_json, py::arg("document"), py::arg("for_output") = false,
             WithoutGil());

  py::native_enum<Fidelity>(module, "Fidelity", "enum.Enum")
      .value("WHOLE", Fidelity::Whole)
      .value("REFORMATTED", Fidelity::Reformatted)
      .value("INCOMPLETE", Fidelity::Incomplete)
      .finalize();
  const py::class_<StoredMessage> stored(module, "StoredMessage");
  const py::class_<StoredMessages> stored_list(module, "StoredMessages");
  py::class_<Counts>(module, "Usage")
      .def_readonly("prompt_tokens", &Counts::prompt_tokens)
      .def_readonly("cached_tokens", &Counts::cached_tokens)
      .def_readonly("output_tokens", &Counts::output_tokens);
  py::class_<Evidence>(module, "Evidence")
      .def_readonly("asked_model", &Evidence::asked_model)
      .def_readonly("logged_model", &Evidence::logged_model)
      .def_readonly("answered_model", &Evidence::answered_model)
      .def_readonly("provider", &Evidence::provider)
      .def_readonly("marked_provider", &Evidence::marked_provider)
      .def_readonly("url", &Evidence::url)
      .def_readonly("tier", &Evidence::tier)
      .def_readonly("region", &Evidence::region)
      .def_readonly("reports_cache", &Evidence::reports_cache);
  py::class_<Tariff>(module, "Tariff")
      .def(py::init<std::string, std::string, std::string, bool>())
      .def_readonly("provider", &Tariff::provider)
      .def_readonly("model", &Tariff::model)
      .def_readonly("tier", &Tariff::tier)
      .def_readonly("is_regional", &Tariff::is_regional);
  py::class_<Service>(module, "Service").def(py::init<std::string, std::string, Tariff>());
  py::class_<Location>(module, "Location")
      .def_readonly("file", &Location::file)
      .def_readonly("nth", &Location::nth)
      .def_readonly("line", &Location::line);
  py::class_<Skipped>(module, "Skipped")
      .def_readonly("location", &Skipped::location)
      .def_readonly("reason", &Skipped::reason);
  py::class_<Request>(module, "Request")
      .def_readonly("location", &Request::location)
      .def_readonly("offset", &Request::offset)
      .def_readonly("size", &Request::size)
      .def_property_readonly("provider", &Request::provider)
      .def_property_readonly("model", &Request::model)
      .def_readonly("fidelity", &Request::fidelity)
      .def_readonly("time", &Request::time)
      .def_readonly("duration", &Request::duration)
      .def_readonly("first_token", &Request::first_token)
      .def_property_readonly("usage", [](const Request& request) { return request.stated_usage(); })
      .def_property_readonly("has_messages",
                             [](const Request& request) { return !request.messages.empty(); })
      .def_property_readonly("is_completion",
                             [](const Request& request) { return request.fields.is_completion(); })
      .def_property_readonly("has_marker",
                             [](const Request& request) { return request.traits().marker; })
      .def_property_readonly("thread", &Request::thread)
      .def_property_readonly(
          "is_incomplete",
          [](const Request& request) { return request.fidelity == Fidelity::Incomplete; })
      .def_property_readonly("is_of_transcript",
                             [](const Request& request) { return request.signs.has_value(); })
      .def_readonly("add_generation_prompt", &Request::add_generation_prompt)
      .def_readonly("continue_final_message", &Request::continue_final_message)
      .def_property_readonly("messages", &raw_messages)
      .def_property_readonly("has_system_field",
                             [](const Request& request) { return !request.fields.system.empty(); })
      .def_property_readonly("tools", &named_tools)
      .def_property_readonly("added_tools",
                             [](const Request& request) {
                               std::vector<std::pair<std::string_view, std::string_view>> tools;
                               for (const Part* tool : request.added_tools())
                                 tools.emplace_back(tool->name, tool->text);
                               return tools;
                             })
      .def_property_readonly("messages_field",
                             [](const Request& request) { return request.fields.messages; })
      .def_property_readonly("settings",
                             [](const Request& request) { return raw_of(request.settings); });
  py::class_<ValueConverter>(module, "ValueConverter")
      .def(py::init<std::size_t>())
      .def("record_of", [](ValueConverter& converter, const Request& request) {
        return converter.to_python(request.record ? request.record->value() : Value());
      });
  py::class_<Batch>(module, "Batch")
      .def(py::init<>())
      .def("__len__", [](const Batch& batch) { return batch.requests.size(); })
      .def_property_readonly("requests", [](const Batch& batch) { return batch.requests; })
      .def_property_readonly("skipped", [](const Batch& batch) { return batch.skipped; })
      .def_readonly("unreadable_times", &Batch::unreadable_times)
      .def_readonly("unreadable_time", &Batch::unreadable_time)
      .def_property_readonly("is_clean",
                             [](const Batch& batch) {
                               return batch.skipped.empty() &&
                                      batch.left_out + batch.summaries + batch.unreadable_times ==
                                          0;
                             })
      .def_readonly("records", &Batch::records)
      .def_readonly("left_out", &Batch::left_out)
      .def_readonly("summaries", &Batch::summaries)
      .def_readonly("failed", &Batch::failed)
      .def_readonly("fresh_bytes", &Batch::fresh_bytes)
      .def_property_readonly("longest_record",
                             [](const Batch& batch) {
                               std::uint64_t most = 0;
                               for (const Request& request : batch.requests)
                                 most = std::max(most, request.size);
                               return most;
                             })
      .def("take", &Batch::take)
      .def("cut_at", &cut_at)
      .def("append",
           [](Batch& batch, const Request& request) { batch.requests.push_back(request); });

  py::classh<Trace>(module, "Trace")
      .def(py::init<std::optional<std::size_t>>())
      .def("__len__", [](const Trace& trace) { return trace.requests().size(); })
      .def_property_readonly("block_size", &Trace::block_size)
      .def_property_readonly("subagents_left_out", &Trace::subagents_left_out);
  py::classh<Reading>(module, "Reading")
      .def(py::init<std::size_t>())
      .def_readwrite("trace", &Reading::trace)
      .def_readwrite("label_paths", &Reading::label_paths)
      .def_readwrite("keeps_records", &Reading::keeps_records)
      .def_readwrite("keeps_failed", &Reading::keeps_failed)
      .def_readwrite("changes_model", &Reading::changes_model)
      .def("identify_with",
           [](Reading& reading, decltype(Services::identify) identify) {
             reading.services.identify = std::move(identify);
           })
      .def("store", &store_message);
  const py::classh<RecordFormat> format(module, "RecordFormat");
  py::class_<RequestReader>(module, "RequestReader")
      .def(py::init([](std::shared_ptr<Reading> reading, std::uint32_t file, std::uint64_t line,
                       std::uint64_t offset) {
             return std::make_unique<RequestReader>(std::move(reading), file,
                                                    json::Place{line, offset});
           }),
           py::arg("reading"), py::arg("file"), py::arg("line") = 1, py::arg("offset") = 0)
      .def_property_readonly("line", &RequestReader::line)
      .def_readwrite("ignored_times", &RequestReader::ignored_times)
      .def_readwrite("format", &RequestReader::format)
      .def("keep_open", &RequestReader::keep_open)
      .def("read_file", &read_file, WithoutGil())
      .def("finish", &RequestReader::finish, WithoutGil())
      .def("add", &add_record, py::arg("batch"), py::arg("line"), py::arg("record"),
           py::arg("converter"), py::arg("fidelity"), py::arg("conversation") = "",
           py::arg("signs") = py::none(), py::arg("labels") = py::none(),
           py::arg("usage_time") = py::none())
      .def("read", [](RequestReader& reader, const py::buffer& data, bool is_last, Batch& batch) {
        const py::buffer_info view = data.request();
        const py::gil_scoped_release release;
        return reader.read(
            {static_cast<const char*>(view.ptr), static_cast<std::size_t>(view.size)}, is_last,
            batch);
      });
  py::class_<json::RecordSplitter>(module, "RecordSplitter")
      .def(py::init<>())
      .def("split", &split_records);
  py::class_<Repeats>(module, "Repeats")
      .def(py::init<std::vector<std::uint32_t>, Repeats::Fullest>())
      .def("add_file", &Repeats::add_file)
      .def("drop_from", &Repeats::drop_from, WithoutGil())
      .def("has_halves", &Repeats::has_halves)
      .def_property_readonly("fuller", &Repeats::fuller)
      .def_property_readonly("dropped", &Repeats::dropped);
  py::class_<ResponseChains>(module, "ResponseChains")
      .def(py::init<>())
      .def("complete", [](ResponseChains& chains, Batch& batch) {
        for (Request& request : batch.requests) {
          chains.complete(request);
          request.link = {};
        }
      });
  py::class_<ReorderWindow>(module, "ReorderWindow")
      .def(py::init<>())
      .def("add", &ReorderWindow::add, WithoutGil())
      .def("resume", &ReorderWindow::resume)
      .def("release_before", &ReorderWindow::release_before, WithoutGil())
      .def("release", &ReorderWindow::release, WithoutGil())
      .def_property_readonly("late", &ReorderWindow::late)
      .def_property_readonly("has_ties", &ReorderWindow::has_ties)
      .def_property_readonly("held_bytes", &ReorderWindow::held_bytes);
}

}  // namespace pycontext::bindings
