#include <pybind11/stl.h>

#include "bindings/areas.hpp"
#include "totals/dearest.hpp"

namespace pycontext::bindings {

namespace py = pybind11;

void register_journal(py::module_& module) {
  py::class_<Amounts>(module, "Amounts")
      .def_readonly("tokens", &Amounts::tokens)
      .def_readonly("hit", &Amounts::hit)
      .def_readonly("lost", &Amounts::lost)
      .def_readonly("cold", &Amounts::cold)
      .def_readonly("rated_hit", &Amounts::rated_hit)
      .def_readonly("rated_tokens", &Amounts::rated_tokens)
      .def_readonly("paid", &Amounts::paid)
      .def_readonly("output_cost", &Amounts::output_cost)
      .def_readonly("requests", &Amounts::requests)
      .def_readonly("breaks", &Amounts::breaks)
      .def_readonly("checked", &Amounts::checked)
      .def_readonly("simulated", &Amounts::simulated)
      .def_readonly("priced", &Amounts::priced)
      .def_readonly("priced_outputs", &Amounts::priced_outputs);
  py::class_<Turn>(module, "JournalTurn")
      .def_readonly("row", &Turn::row)
      .def_readonly("conversation", &Turn::conversation)
      .def_readonly("location", &Turn::location)
      .def_readonly("time", &Turn::time)
      .def_readonly("amounts", &Turn::amounts)
      .def_readonly("number", &Turn::number)
      .def_readonly("falls_short", &Turn::falls_short)
      .def_readonly("model", &Turn::model)
      .def_readonly("session", &Turn::session)
      .def_readonly("project", &Turn::project)
      .def_readonly("cause", &Turn::cause)
      .def_readonly("stated_reason", &Turn::stated_reason)
      .def_readonly("change", &Turn::change)
      .def_readonly("cold", &Turn::cold);
  py::class_<KeptCold>(module, "KeptCold")
      .def_readonly("pause", &KeptCold::pause)
      .def_readonly("lifetime", &KeptCold::lifetime)
      .def_readonly("is_inferred", &KeptCold::is_inferred)
      .def_readonly("signs", &KeptCold::signs);
  py::class_<KeptChange>(module, "KeptChange")
      .def_readonly("previous", &KeptChange::previous)
      .def_readonly("list", &KeptChange::list)
      .def_readonly("path", &KeptChange::path)
      .def_readonly("before", &KeptChange::before)
      .def_readonly("after", &KeptChange::after)
      .def_readonly("tools_before", &KeptChange::tools_before)
      .def_readonly("tools_after", &KeptChange::tools_after)
      .def_readonly("rewritten", &KeptChange::rewritten);
  py::class_<ListEntry>(module, "ListEntry")
      .def_readonly("conversation", &ListEntry::conversation)
      .def_readonly("amounts", &ListEntry::amounts)
      .def_readonly("dearest_row", &ListEntry::dearest_row);
  py::class_<ConversationList>(module, "ConversationList")
      .def_readonly("amounts", &ConversationList::amounts)
      .def_readonly("conversations", &ConversationList::conversations)
      .def_readonly("dearest", &ConversationList::dearest);
  py::class_<PlacedTurn>(module, "PlacedTurn")
      .def_readonly("turn", &PlacedTurn::turn)
      .def_readonly("position", &PlacedTurn::position)
      .def_readonly("pause", &PlacedTurn::pause);
  py::class_<Thread>(module, "Thread")
      .def_readonly("amounts", &Thread::amounts)
      .def_readonly("first", &Thread::first)
      .def_readonly("last", &Thread::last)
      .def_readonly("dearest", &Thread::dearest);
  py::class_<Journal, std::shared_ptr<Journal>>(module, "Journal")
      .def(py::init<>())
      .def_static("list_key", &list_key)
      .def("text", &Journal::text)
      .def("bytes",
           [](const Journal& journal, Spool::Place at) { return py::bytes(journal.text(at)); })
      .def("change", &Journal::read<KeptChange>)
      .def("cold", &Journal::read<KeptCold>)
      .def("dearest_conversations", &dearest_conversations, WithoutGil())
      .def("dearest_turns", &dearest_turns, WithoutGil())
      .def("deployment",
           [](const Journal& journal, std::size_t at) { return journal.deployments.at(at); })
      .def_readonly("cold_causes", &Journal::cold_causes);
}

}  // namespace pycontext::bindings
