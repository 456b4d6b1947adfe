#include <pybind11/stl.h>

#include <algorithm>
#include <tuple>

#include "bindings/areas.hpp"
#include "formats/log_reader.hpp"
#include "json/writer.hpp"
#include "request/reorder.hpp"

namespace pycontext::bindings {
namespace {

namespace py = pybind11;

/// The chosen members of a large JSON object, as JSON, without building the others.
std::string select_members(std::string_view document, const std::vector<std::string>& names) {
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

std::string rewrite_json(std::string_view document, bool for_output) {
  const json::Style indented{.item_separator = ",", .indent = "  ", .ensure_ascii = true};
  Arena arena;
  return json::write(json::Parser(document, arena).whole(), for_output ? indented : json::Style())
      .text;
}

/// The records of a format that Python reads, each with its line: its bytes, or why it has none.
class RecordList final : public json::RecordSink {
 public:
  void read(json::Parser& parser, json::Place place) override {
    const char* start = parser.rest().data();
    parser.value();
    records.append(py::make_tuple(place.line, py::bytes(start, parser.position())));
  }
  void reject(json::Place place, std::string_view reason) override {
    records.append(py::make_tuple(place.line, reason));
  }

  py::list records;
};

std::pair<std::size_t, py::list> split_records(json::RecordSplitter& splitter,
                                               std::string_view input, bool is_last) {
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

}  // namespace

void register_logs(py::module_& module) {
  py::register_exception<json::SyntaxError>(module, "JsonError", PyExc_ValueError);
  module.attr("MAX_RECORD_BYTES") = json::kMaxRecordBytes;
  module.attr("BEFORE_ANY_TIME") = kBeforeAnyTime;
  module.def("select_members", &select_members, WithoutGil());
  module.def("trim_memory", &pool::trim, WithoutGil());
  module.def("rewrite_json", &rewrite_json, py::arg("document"), py::arg("for_output") = false,
             WithoutGil());

  py::class_<Location>(module, "Location")
      .def_readonly("file", &Location::file)
      .def_readonly("line", &Location::line);
  py::class_<Skipped>(module, "Skipped")
      .def_readonly("location", &Skipped::location)
      .def_readonly("reason", &Skipped::reason);
  py::class_<Request>(module, "Request")
      .def_readonly("model", &Request::model)
      .def_readonly("time", &Request::time)
      .def_readonly("usage", &Request::usage)
      .def_property_readonly("has_messages",
                             [](const Request& request) { return !request.messages.empty(); })
      .def_property_readonly("is_completion",
                             [](const Request& request) { return request.fields.is_completion(); })
      .def_property_readonly("thread", &Request::thread)
      .def_property_readonly(
          "is_abridged",
          [](const Request& request) { return request.fidelity == Fidelity::Abridged; })
      .def_readonly("add_generation_prompt", &Request::add_generation_prompt)
      .def_readonly("continue_final_message", &Request::continue_final_message)
      .def_property_readonly("messages", &raw_messages)
      .def_property_readonly("has_system_field",
                             [](const Request& request) { return !request.fields.system.empty(); })
      .def_property_readonly("tools", &named_tools)
      .def_property_readonly("settings",
                             [](const Request& request) { return raw_of(request.settings); });
  py::class_<Batch>(module, "Batch")
      .def(py::init<>())
      .def("__len__", [](const Batch& batch) { return batch.requests.size(); })
      .def_property_readonly("requests", [](const Batch& batch) { return batch.requests; })
      .def_property_readonly("skipped", [](const Batch& batch) { return batch.skipped; })
      .def_readonly("unreadable_times", &Batch::unreadable_times)
      .def_readonly("left_out", &Batch::left_out)
      .def_readonly("fresh_bytes", &Batch::fresh_bytes)
      .def("take", &Batch::take)
      .def("index", [](const Batch& batch) {
        std::vector<
            std::tuple<std::optional<Microseconds>, std::uint64_t, std::uint64_t, std::uint64_t>>
            rows;
        rows.reserve(batch.requests.size());
        for (const Request& r : batch.requests)
          rows.emplace_back(r.time, r.offset, r.size, r.location.line);
        return rows;
      });

  py::classh<Trace>(module, "Trace")
      .def(py::init<std::optional<std::size_t>>())
      .def("__len__", [](const Trace& trace) { return trace.requests().size(); })
      .def_property_readonly("block_size", &Trace::block_size)
      .def_property_readonly("subagents_left_out", &Trace::subagents_left_out);
  py::classh<Reading>(module, "Reading")
      .def(py::init<std::size_t>())
      .def_readwrite("trace", &Reading::trace)
      .def_readwrite("label_paths", &Reading::label_paths);
  py::class_<LogReader>(module, "LogReader")
      .def(py::init([](std::shared_ptr<Reading> reading, std::uint32_t file, std::uint64_t line) {
             return std::make_unique<LogReader>(std::move(reading), file, json::Place{line, 0});
           }),
           py::arg("reading"), py::arg("file"), py::arg("line") = 1)
      .def_property_readonly("line", &LogReader::line)
      .def("read", [](LogReader& reader, const py::buffer& data, bool is_last, Batch& batch) {
        const py::buffer_info view = data.request();
        const py::gil_scoped_release release;
        return reader.read(
            {static_cast<const char*>(view.ptr), static_cast<std::size_t>(view.size)}, is_last,
            batch);
      });
  py::class_<json::RecordSplitter>(module, "RecordSplitter")
      .def(py::init<>())
      .def("split", &split_records);
  py::class_<ReorderWindow>(module, "ReorderWindow")
      .def(py::init<>())
      .def("add", &ReorderWindow::add, WithoutGil())
      .def("resume", &ReorderWindow::resume)
      .def("release_before", &ReorderWindow::release_before, WithoutGil())
      .def("release", &ReorderWindow::release, WithoutGil())
      .def_property_readonly("late", &ReorderWindow::late)
      .def_property_readonly("held_bytes", &ReorderWindow::held_bytes);
}

}  // namespace pycontext::bindings
