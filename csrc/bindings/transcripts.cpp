#include <pybind11/stl.h>

#include "bindings/areas.hpp"
#include "bindings/values.hpp"
#include "json/writer.hpp"
#include "transcripts/claude_code.hpp"

namespace pycontext::bindings {
namespace {

namespace py = pybind11;
using namespace transcripts;
using claude::HeldCall;
using claude::Transcript;
using transcripts::Turn;

template <class Use>
auto with_value(py::handle object, Use use) {
  Arena arena;
  return use(ValueConverter().from_python(object, arena));
}

std::string text_of(py::handle object) { return with_value(object, json::compact); }
Record record_of(py::handle object) {
  return with_value(object, [](const Value& value) { return Record(value); });
}
std::string time_of(const py::object& time) { return py::bool_(time) ? text_of(time) : ""; }

py::object object_of(const Value& value) { return ValueConverter().to_python(value); }
py::object parsed(const std::string& text) {
  Arena arena;
  return object_of(text.empty() ? Value() : json::Parser(text, arena).outline());
}

Turn::Texts texts_of(const py::iterable& messages) {
  Turn::Texts texts;
  for (const py::handle message : messages) texts.push_back(text_of(message));
  return texts;
}

void register_turns(py::module_& module) {
  module.attr("TURNS_KNOWN") = kTurnsKnown;
  py::classh<Turn>(module, "Turn")
      .def(py::init([](std::string conversation, const py::object& head) {
             return Turn::first(std::move(conversation), record_of(head).value());
           }),
           py::arg("conversation"), py::arg("head") = py::none())
      .def_readonly("before", &Turn::before)
      .def_readonly("depth", &Turn::depth)
      .def_property_readonly("conversation", [](Turn& turn) { return turn.setting->conversation; })
      .def_property_readonly("compaction", [](Turn& turn) { return turn.setting->compaction; })
      .def_property_readonly("head",
                             [](Turn& turn) {
                               return turn.setting->head ? object_of(turn.setting->head->value())
                                                         : py::dict();
                             })
      .def_property(
          "time", [](Turn& turn) { return parsed(turn.time); },
          [](Turn& turn, const py::object& time) { turn.time = time_of(time); })
      .def_property(
          "messages",
          [](Turn& turn) {
            py::list messages;
            for (const std::string& text : turn.messages) messages.append(parsed(text));
            return messages;
          },
          [](Turn& turn, const py::list& messages) { turn.messages = texts_of(messages); })
      .def(
          "then",
          [](Turn& turn, const py::args& messages, const py::object& time) {
            return turn.then(texts_of(messages), time_of(time));
          },
          py::arg("time") = py::none())
      .def(
          "compacted",
          [](Turn& turn, const py::args& summary, const py::object& time) {
            return turn.compacted(texts_of(summary), time_of(time));
          },
          py::arg("time") = py::none())
      .def("keeping",
           [](Turn& turn, const std::optional<TurnPtr>& from, const std::optional<TurnPtr>& to) {
             return turn.keeping(from.value_or(nullptr), to.value_or(nullptr));
           })
      .def("without_results",
           [](Turn& turn, const py::object& calls) {
             return turn.without_results([&](auto id) { return calls.contains(py::str(id)); });
           })
      .def("path", &Turn::path);
  py::class_<Path>(module, "Path")
      .def(py::init<>())
      .def("changed", &Path::changed)
      .def("up_to", [](Path& path, const TurnPtr& last, Reading& reading) {
        return StoredMessages{path.up_to(last, reading.store)};
      });
  py::class_<Signs>(module, "Signs")
      .def(py::init<>())
      .def("note", &Signs::note, py::arg("name"), py::arg("detail") = "")
      .def("passes", &Signs::passes)
      .def("pass_copy", &Signs::pass_copy)
      .def("observe",
           [](Signs& signs, const py::kwargs& settings) {
             with_value(settings, [&](const Value& all) {
               for (const auto& [name, value] : all.members()) signs.observe(name.text(), value);
             });
           })
      .def("take", [](Signs& signs) {
        py::dict taken;
        for (const auto& [name, detail] : signs.take()) taken[py::str(name)] = detail;
        return taken;
      });
}

}  // namespace

void register_transcripts(py::module_& module) {
  register_turns(module);
  py::classh<Owners>(module, "Owners")
      .def(py::init<>())
      .def_property_readonly("copies", &Owners::copies)
      .def("is_first", [](Owners& owners, std::int64_t call, std::int64_t place) {
        return owners.is_first(static_cast<std::uint64_t>(call), static_cast<std::uint64_t>(place));
      });
  py::classh<HeldCall>(module, "HeldCall")
      .def("add_to", &HeldCall::add_to)
      .def("__getitem__",
           [](HeldCall& call, std::string_view key) { return object_of(call.facts.value()[key]); })
      .def_property_readonly("time", [](HeldCall& call) { return parsed(call.time); })
      .def_property(
          "outcome", [](HeldCall& call) { return object_of(call.outcome.value()); },
          [](HeldCall& call, const py::object& outcome) { call.outcome = record_of(outcome); })
      .def_property(
          "usage", [](HeldCall& call) { return object_of(call.usage.value()); },
          [](HeldCall& call, const py::object& usage) { call.usage = record_of(usage); });
  py::classh<Transcript, RecordFormat>(module, "ClaudeTranscript")
      .def(py::init([](Bytes file, std::shared_ptr<Owners> owners, bool holds_copies) {
        return std::make_shared<Transcript>(std::string(file), std::move(owners), holds_copies);
      }))
      .def_readonly("held", &Transcript::held)
      .def("add_line",
           [](Transcript& transcript, std::uint64_t line, const py::object& record) {
             Arena arena;
             const std::string text = text_of(record);
             json::Parser parser(text, arena);
             return transcript.add_line(parser, line);
           })
      .def("is_first", py::overload_cast<const HeldCall&>(&Transcript::is_first))
      .def("release", py::overload_cast<const claude::HeldPtr&>(&Transcript::release))
      .def("release_oldest", py::overload_cast<std::size_t>(&Transcript::release),
           py::arg("kept") = Transcript::kCallsHeld);
}

}  // namespace pycontext::bindings
