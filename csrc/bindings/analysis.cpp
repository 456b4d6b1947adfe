#include "analysis/analysis.hpp"

#include <pybind11/stl.h>

#include "analysis/comparison.hpp"
#include "bindings/areas.hpp"

namespace pycontext::bindings {
namespace {

namespace py = pybind11;

std::vector<Row> add_batch(Analysis& analysis, const CallBatch& batch, bool keep_rows) {
  std::vector<Row> rows;
  for (const CallPtr& call : batch.calls) {
    Row row = analysis.add(call);
    if (keep_rows) rows.push_back(std::move(row));
  }
  return rows;
}

}  // namespace

void register_analysis(py::module_& module) {
  py::class_<Excerpt>(module, "Excerpt")
      .def(py::init(&excerpt))
      .def_readonly("offset", &Excerpt::offset)
      .def_readonly("lead", &Excerpt::lead)
      .def_readonly("before", &Excerpt::before)
      .def_readonly("after", &Excerpt::after);
  py::class_<Difference>(module, "Difference")
      .def_readonly("path", &Difference::path)
      .def_readonly("before", &Difference::before)
      .def_readonly("after", &Difference::after)
      .def_readonly("by_template", &Difference::by_template);
  py::class_<Comparison>(module, "Comparison")
      .def(py::init(&compare))
      .def_readonly("shared_tokens", &Comparison::shared_tokens)
      .def_readonly("resent_tokens", &Comparison::resent_tokens)
      .def_readonly("shares_cache", &Comparison::shares_cache)
      .def_readonly("is_break", &Comparison::is_break)
      .def_readonly("difference", &Comparison::difference);

  py::class_<Ledger>(module, "Ledger")
      .def_property_readonly("buckets", [](const Ledger& ledger) { return ledger.buckets.counts; })
      .def_readonly("hit", &Ledger::hit)
      .def_property_readonly("misses", [](const Ledger& ledger) { return ledger.misses.counts; });
  py::class_<Row>(module, "Row")
      .def_readonly("location", &Row::location)
      .def_readonly("ledger", &Row::ledger)
      .def_readonly("is_exact", &Row::is_exact)
      .def_readonly("break_path", &Row::break_path);
  py::class_<BreakGroup>(module, "BreakGroup")
      .def_readonly("path", &BreakGroup::path)
      .def_readonly("requests", &BreakGroup::requests)
      .def_readonly("lost_tokens", &BreakGroup::lost_tokens)
      .def_readonly("location", &BreakGroup::location)
      .def_readonly("previous_location", &BreakGroup::previous_location)
      .def_readonly("excerpt", &BreakGroup::excerpt)
      .def_readonly("rewritten", &BreakGroup::rewritten);
  py::class_<Remarks>(module, "Remarks")
      .def_readonly("without_tokenizer", &Remarks::without_tokenizer)
      .def_readonly("scaled", &Remarks::scaled)
      .def_readonly("with_media", &Remarks::with_media)
      .def_readonly("with_lone_surrogate", &Remarks::with_lone_surrogate)
      .def_readonly("tools_dropped", &Remarks::tools_dropped)
      .def_readonly("tool_calls_dropped", &Remarks::tool_calls_dropped)
      .def_readonly("origins_searched", &Remarks::origins_searched)
      .def_readonly("output_unknown", &Remarks::output_unknown)
      .def_readonly("unlike_reported", &Remarks::unlike_reported)
      .def_readonly("maybe_forgotten", &Remarks::maybe_forgotten)
      .def_readonly("estimated", &Remarks::estimated);
  py::class_<Reported>(module, "Reported")
      .def_readonly("requests", &Reported::requests)
      .def_readonly("prompt_tokens", &Reported::prompt_tokens)
      .def_readonly("requests_with_cached", &Reported::requests_with_cached)
      .def_readonly("prompt_tokens_with_cached", &Reported::prompt_tokens_with_cached)
      .def_readonly("cached_tokens", &Reported::cached_tokens);
  py::class_<Totals>(module, "Totals")
      .def_readonly("requests", &Totals::requests)
      .def_readonly("ledger", &Totals::ledger)
      .def_readonly("remarks", &Totals::remarks)
      .def_readonly("reported", &Totals::reported);
  module.def("totals_of", [](const std::vector<CallPtr>& calls) {
    Analysis analysis(1, 0);
    for (const CallPtr& call : calls) analysis.add(call);
    return analysis.totals();
  });
  py::class_<Analysis>(module, "Analysis")
      .def(py::init<std::size_t, std::size_t>())
      .def("add", &add_batch, WithoutGil())
      .def_property_readonly("totals", &Analysis::totals)
      .def_property_readonly("breaks", &Analysis::breaks);
}

}  // namespace pycontext::bindings
