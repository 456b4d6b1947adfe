#include "replay/analysis.hpp"

#include <pybind11/functional.h>
#include <pybind11/stl.h>

#include "bindings/areas.hpp"
#include "diagnosis/comparison.hpp"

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
      .def_readonly("by_template", &Difference::by_template)
      .def_readonly("cause", &Difference::cause);
  py::class_<Comparison>(module, "Comparison")
      .def(py::init([](const CallPtr& earlier, const Call& later, std::string_view rules,
                       const NameChange& name_change) {
        return compare(earlier, later, Rules(rules), name_change);
      }))
      .def_readonly("shared_tokens", &Comparison::shared_tokens)
      .def_readonly("resent_tokens", &Comparison::resent_tokens)

      .def_readonly("section", &Comparison::section)
      .def_readonly("is_break", &Comparison::is_break)
      .def_readonly("difference", &Comparison::difference);

  py::class_<Ledger>(module, "Ledger")
      .def_property_readonly("buckets", [](const Ledger& ledger) { return ledger.buckets.counts; })
      .def_readonly("hit", &Ledger::hit)
      .def_property_readonly("misses", [](const Ledger& ledger) { return ledger.misses.counts; });
  py::class_<Usage>(module, "Usage")
      .def_readonly("prompt_tokens", &Usage::prompt_tokens)
      .def_readonly("cached_tokens", &Usage::cached_tokens)
      .def_readonly("output_tokens", &Usage::output_tokens);
  py::class_<Row>(module, "Row")
      .def_readonly("location", &Row::location)
      .def_readonly("conversation", &Row::conversation)
      .def_readonly("turn", &Row::turn)
      .def_readonly("ledger", &Row::ledger)
      .def_readonly("usage", &Row::usage)
      .def_readonly("sent_prefix", &Row::sent_prefix)
      .def_readonly("written", &Row::written)
      .def_readonly("cost", &Row::cost)
      .def_readonly("is_exact", &Row::is_exact)
      .def_readonly("cause", &Row::cause)
      .def_readonly("break_path", &Row::break_path);
  py::class_<BreakGroup>(module, "BreakGroup")
      .def_readonly("cause", &BreakGroup::cause)
      .def_readonly("path", &BreakGroup::path)
      .def_readonly("section", &BreakGroup::section)
      .def_readonly("paths", &BreakGroup::paths)
      .def_readonly("requests", &BreakGroup::requests)
      .def_readonly("lost_tokens", &BreakGroup::lost_tokens)
      .def_readonly("lost_cost", &BreakGroup::lost_cost)
      .def_readonly("location", &BreakGroup::location)
      .def_readonly("previous_location", &BreakGroup::previous_location)
      .def_readonly("excerpt", &BreakGroup::excerpt)
      .def_readonly("rewritten", &BreakGroup::rewritten)
      .def_readonly("hidden", &BreakGroup::hidden);
  py::class_<Remarks>(module, "Remarks")
      .def(py::init([](const std::vector<CallPtr>& calls) {
        Remarks remarks;
        for (const CallPtr& call : calls) remarks.add(*call, Rules("{}"));
        return remarks;
      }))
      .def_readonly("without_tokenizer", &Remarks::without_tokenizer)
      .def_readonly("scaled", &Remarks::scaled)
      .def_readonly("with_media", &Remarks::with_media)
      .def_readonly("partial", &Remarks::partial)
      .def_readonly("with_lone_surrogate", &Remarks::with_lone_surrogate)
      .def_readonly("tools_dropped", &Remarks::tools_dropped)
      .def_readonly("tool_calls_dropped", &Remarks::tool_calls_dropped)
      .def_readonly("origins_searched", &Remarks::origins_searched)
      .def_readonly("output_unknown", &Remarks::output_unknown)
      .def_readonly("unlike_reported", &Remarks::unlike_reported)
      .def_readonly("without_time", &Remarks::without_time)
      .def_readonly("too_large", &Remarks::too_large)
      .def_readonly("with_unknown_parameter", &Remarks::with_unknown_parameter)
      .def_readonly("maybe_forgotten", &Remarks::maybe_forgotten)
      .def_readonly("abridged", &Remarks::abridged)
      .def_readonly("without_cached", &Remarks::without_cached)
      .def_readonly("retold", &Remarks::retold)
      .def_readonly("with_assumed_marker", &Remarks::with_assumed_marker)
      .def_readonly("in_batch", &Remarks::in_batch)
      .def_readonly("estimated", &Remarks::estimated)
      .def_readonly("unknown_parameters", &Remarks::unknown_parameters);
  py::class_<Shortfall>(module, "Shortfall")
      .def_readonly("location", &Shortfall::location)
      .def_readonly("simulated", &Shortfall::simulated)
      .def_readonly("reported", &Shortfall::reported);
  py::class_<Reported>(module, "Reported")
      .def_readonly("requests", &Reported::requests)
      .def_readonly("prompt_tokens", &Reported::prompt_tokens)
      .def_readonly("requests_with_cached", &Reported::requests_with_cached)
      .def_readonly("prompt_tokens_with_cached", &Reported::prompt_tokens_with_cached)
      .def_readonly("cached_tokens", &Reported::cached_tokens)
      .def_readonly("written_tokens", &Reported::written_tokens)
      .def_readonly("simulated_tokens", &Reported::simulated_tokens)
      .def_readonly("shortfall_requests", &Reported::shortfall_requests)
      .def_readonly("shortfall_tokens", &Reported::shortfall_tokens)
      .def_readonly("shortfalls", &Reported::shortfalls);
  py::class_<ColdCall>(module, "ColdCall")
      .def_readonly("location", &ColdCall::location)
      .def_readonly("tokens", &ColdCall::tokens)
      .def_readonly("pause", &ColdCall::pause)
      .def_readonly("has_expired", &ColdCall::has_expired)
      .def_readonly("follows_compaction", &ColdCall::follows_compaction);
  py::class_<ColdTotal>(module, "ColdTotal")
      .def_readonly("requests", &ColdTotal::requests)
      .def_readonly("tokens", &ColdTotal::tokens);
  py::class_<UsageLedger>(module, "UsageLedger")
      .def_readonly("expired", &UsageLedger::expired)
      .def_readonly("rebuilt", &UsageLedger::rebuilt)
      .def_readonly("largest", &UsageLedger::largest);
  py::class_<Price>(module, "Price").def(py::init<std::uint64_t, double, double, double, double>());
  py::class_<Money>(module, "Money")
      .def_readonly("requests", &Money::requests)
      .def_readonly("from_usage", &Money::from_usage)
      .def_readonly("paid", &Money::paid)
      .def_readonly("simulated", &Money::simulated)
      .def_readonly("without_caching", &Money::without_caching)
      .def_readonly("at_best", &Money::at_best);
  py::class_<Totals>(module, "Totals")
      .def_readonly("requests", &Totals::requests)
      .def_readonly("ledger", &Totals::ledger)
      .def_readonly("written", &Totals::written)
      .def_readonly("money", &Totals::money);
  module.def("reconciled_buckets", [](const Call& call) {
    Ledger ledger;
    ledger.buckets = call.prompt.buckets;
    reconcile(ledger, call);
    return ledger.buckets.counts;
  });
  py::class_<Analysis>(module, "Analysis")
      .def(
          py::init<Analysis::Choose, NameChange, std::set<std::string, std::less<>>, std::size_t>())
      .def("add", &add_batch, WithoutGil())
      .def_property_readonly("totals_by_model", &Analysis::totals_by_model)
      .def_property_readonly("breaks",
                             [](const Analysis& analysis) { return analysis.breaks.groups(); })
      .def_readonly("composition", &Analysis::composition)
      .def_readonly("conversations", &Analysis::conversations)
      .def_readonly("timeline", &Analysis::timeline)
      .def_readonly("remarks", &Analysis::remarks)
      .def_readonly("reported", &Analysis::reported)
      .def_readonly("from_usage", &Analysis::from_usage)
      .def_readonly("groups", &Analysis::groups);
}

}  // namespace pycontext::bindings
