#include <pybind11/stl.h>

#include "bindings/areas.hpp"
#include "totals/composition.hpp"
#include "totals/conversations.hpp"
#include "totals/timeline.hpp"

namespace pycontext::bindings {

namespace py = pybind11;

void register_breakdowns(py::module_& module) {
  py::class_<Totals> totals(module, "Totals");
  Totals::for_each_figure(
      [&](const char* name, auto figure) { totals.def_readonly(name, figure); });
  totals.def(py::init<>())
      .def("__add__", [](Totals sum, const Totals& other) { return sum += other; })
      .def_property_readonly("tokens", &Totals::tokens)
      .def_property_readonly("buckets", [](const Totals& sum) { return sum.ledger.buckets.counts; })
      .def_property_readonly("misses", [](const Totals& sum) { return sum.ledger.misses.counts; })
      .def_property_readonly("hit_tokens", [](const Totals& sum) { return sum.ledger.hit; })
      .def_property_readonly("lost_tokens",
                             [](const Totals& sum) { return sum.ledger.misses[Miss::Break]; })
      .def_property_readonly("hit_rate", &Totals::hit_rate)
      .def_property_readonly("total_cost", &Totals::total_cost)
      .def_property_readonly("cost", [](const Totals& sum) { return sum.if_priced(sum.paid); })
      .def_property_readonly("lost_cost",
                             [](const Totals& sum) { return sum.if_priced(sum.paid_for_breaks); });
  py::class_<ToolUse>(module, "ToolUse")
      .def_readonly("offered", &ToolUse::offered)
      .def_readonly("definition_tokens", &ToolUse::definition_tokens)
      .def_readonly("calls", &ToolUse::calls)
      .def_readonly("calls_not_offered", &ToolUse::calls_not_offered)
      .def_readonly("results", &ToolUse::results)
      .def_readonly("result_tokens", &ToolUse::result_tokens)
      .def_readonly("largest_result", &ToolUse::largest_result)
      .def_readonly("errors", &ToolUse::errors);
  py::class_<Composition>(module, "Composition")
      .def_property_readonly(
          "documents", [](const Composition& composition) { return composition.documents.counts; })
      .def_readonly("tools", &Composition::tools)
      .def_readonly("history_tokens", &Composition::history_tokens)
      .def_readonly("near_window_with_errors", &Composition::near_window_with_errors);
  py::class_<Conversation>(module, "Conversation")
      .def_readonly("id", &Conversation::id)
      .def_readonly("first", &Conversation::first)
      .def_readonly("totals", &Conversation::totals)
      .def_readonly("last_prompt", &Conversation::last_prompt)
      .def_readonly("first_turn", &Conversation::first_turn)
      .def_readonly("overtaken_at", &Conversation::overtaken_at)
      .def_readonly("turns", &Conversation::turns);
  py::class_<TurnTotal>(module, "TurnTotal")
      .def_property_readonly("buckets", [](const TurnTotal& total) { return total.buckets.counts; })
      .def_readonly("conversations", &TurnTotal::conversations);
  py::class_<Conversations>(module, "Conversations")
      .def("__len__", &Conversations::size)
      .def("costliest", &Conversations::costliest)
      .def_property_readonly("by_turn", &Conversations::by_turn)
      .def_property_readonly("last_prompts", &Conversations::last_prompts)
      .def_property_readonly("overtaking_turns", &Conversations::overtaking_turns);
  py::class_<Periods>(module, "Periods")
      .def_property_readonly("width", &Periods::width)
      .def_property_readonly("totals", &Periods::totals);
  py::class_<Deployment>(module, "Deployment")
      .def_readonly("location", &Deployment::location)
      .def_readonly("time", &Deployment::time)
      .def_readonly("request_index", &Deployment::request_index)
      .def_readonly("section", &Deployment::section)
      .def_readonly("path", &Deployment::path)
      .def_readonly("requests", &Deployment::requests)
      .def_readonly("spans_conversations", &Deployment::spans_conversations)
      .def_readonly("broken", &Deployment::broken)
      .def_readonly("interrupted", &Deployment::interrupted)
      .def_readonly("interrupted_tokens", &Deployment::interrupted_tokens);
  py::class_<Timeline>(module, "Timeline")
      .def_readonly("by_second", &Timeline::by_second)
      .def_readonly("by_request", &Timeline::by_request)
      .def_readonly("deployments", &Timeline::deployments);
}

}  // namespace pycontext::bindings
