#include "replay/analysis.hpp"

#include <pybind11/functional.h>
#include <pybind11/stl.h>
#include <pybind11/typing.h>

#include "bindings/areas.hpp"
#include "diagnosis/comparison.hpp"

/// In Python a cause is its name.
template <>
struct pybind11::detail::type_caster<pycontext::Cause> {
  PYBIND11_TYPE_CASTER(pycontext::Cause, const_name("str"));

  bool load(handle name, bool /*convert*/) {
    const auto& names = pycontext::kCauseNames;
    const auto* const found = std::ranges::find(names, name.cast<std::string>());
    value = static_cast<pycontext::Cause>(found - names.begin());
    return found != names.end();
  }
  static handle cast(pycontext::Cause cause, return_value_policy /*policy*/, handle /*parent*/) {
    return str(name_of(cause)).release();
  }
};

namespace pycontext::bindings {
namespace {

namespace py = pybind11;

template <class T>
std::optional<T> unless_empty(const T& value) {
  return value == T() ? std::nullopt : std::optional(value);
}

/// The columns of `--per-request`, with the number of each file and the time in microseconds.
py::typing::Dict<py::str, py::list> tabulate(Replay& replay, const CallBatch& batch) {
  std::vector<Row> rows;
  {
    const py::gil_scoped_release release;
    replay.add(batch, [&](Row&& row) {
      if (row.is_counted) rows.push_back(std::move(row));
    });
  }
  py::dict table;
  const auto column = [&](const char* name, auto cell) {
    py::list cells(rows.size());
    for (std::size_t i = 0; i < rows.size(); ++i) cells[i] = py::cast(cell(rows[i]));
    table[name] = cells;
  };
  column("schema", [](const Row&) { return 1; });
  column("file", [](const Row& row) { return row.request().location.file; });
  column("line", [](const Row& row) { return row.request().location.line; });
  column("conversation_id", [](const Row& row) { return unless_empty(row.conversation); });
  column("turn", [](const Row& row) {
    return row.conversation == 0 ? std::nullopt : std::optional(row.turn);
  });
  column("exact", [](const Row& row) { return row.is_exact; });
  column("total", [](const Row& row) { return row.totals.tokens(); });
  for (std::size_t next = 0;
       const char* name : {"system", "tools", "conversation", "tool_results", "template", "unseen"})
    column(name, [at = next++](const Row& row) { return row.totals.ledger.buckets.counts[at]; });
  column("hit_tokens", [](const Row& row) { return row.totals.ledger.hit; });
  column("shared_prefix_tokens", [](const Row& row) { return row.shared_prefix_tokens; });
  column("written_tokens", [](const Row& row) { return row.totals.written_tokens; });
  column("lost_tokens", [](const Row& row) { return row.totals.ledger.misses[Miss::Break]; });
  column("cause", [](const Row& row) { return row.cause; });
  column("path", [](const Row& row) { return row.break_path; });
  column("reported_prompt_tokens",
         [](const Row& row) { return row.request().stated_usage().prompt_tokens; });
  column("reported_cached_tokens",
         [](const Row& row) { return row.request().stated_usage().cached_tokens; });
  column("cost", [](const Row& row) { return row.totals.if_priced(row.totals.paid); });
  column("time", [](const Row& row) { return row.request().time; });
  column("model", [](const Row& row) { return unless_empty(row.request().model()); });
  column("provider", [](const Row& row) { return unless_empty(row.request().tariff().provider); });
  column("session", [](const Row& row) { return unless_empty(row.request().session); });
  column("project", [](const Row& row) { return unless_empty(row.request().project); });
  column("request_id", [](const Row& row) { return unless_empty(row.request().id); });
  column("output_tokens",
         [](const Row& row) { return row.request().stated_usage().output_tokens; });
  column("total_cost", [](const Row& row) { return row.totals.total_cost(); });
  column("requests", [](const Row& row) { return row.totals.requests; });
  column("cold_tokens", [](const Row& row) { return row.cold_tokens; });
  column("cause_inferred", [](const Row& row) { return row.is_cause_inferred; });
  return table;
}

std::map<std::string_view, std::uint64_t> by_name(const Notes& notes) {
  std::map<std::string_view, std::uint64_t> requests;
  for (std::size_t i = 0; i < kNoteNames.size(); ++i)
    requests[kNoteNames[i]] = notes.requests.counts[i];
  return requests;
}

template <class T>
T take(std::optional<T>& recent) {
  return std::exchange(recent, T()).value_or(T());
}

}  // namespace

void register_analysis(py::module_& module) {
  py::class_<Excerpt>(module, "Excerpt")
      .def(py::init(
          [](std::string_view before, std::string_view after) { return excerpt(before, after); }))
      .def_readonly("offset", &Excerpt::offset)
      .def_readonly("lead", &Excerpt::lead)
      .def_readonly("before", &Excerpt::before)
      .def_readonly("after", &Excerpt::after);
  py::class_<Difference>(module, "Difference")
      .def_readonly("path", &Difference::path)
      .def_readonly("before", &Difference::before)
      .def_readonly("after", &Difference::after)
      .def_readonly("situation", &Difference::situation)
      .def_readonly("cause", &Difference::cause);
  py::class_<Comparison>(module, "Comparison")
      .def(py::init([](const CallPtr& earlier, const Call& later, std::string_view rules,
                       const NameChange& name_change) {
        return compare(earlier, later, Rules(rules), name_change);
      }))
      .def_readonly("shared_tokens", &Comparison::shared_tokens)
      .def_readonly("hit_tokens", &Comparison::hit_tokens)
      .def_readonly("lost_tokens", &Comparison::lost_tokens)
      .def_readonly("section", &Comparison::section)
      .def_readonly("lacks_marker", &Comparison::lacks_marker)
      .def_readonly("is_break", &Comparison::is_break)
      .def_readonly("difference", &Comparison::difference);

  module.attr("CAUSES") = kCauseNames;
  py::class_<BreakGroup>(module, "BreakGroup")
      .def_readonly("cause", &BreakGroup::cause)
      .def_readonly("path", &BreakGroup::path)
      .def_readonly("section", &BreakGroup::section)
      .def_readonly("situation", &BreakGroup::situation)
      .def_readonly("paths", &BreakGroup::paths)
      .def_readonly("totals", &BreakGroup::totals)
      .def_readonly("location", &BreakGroup::location)
      .def_readonly("previous_location", &BreakGroup::previous_location)
      .def_readonly("time", &BreakGroup::time)
      .def_readonly("excerpt", &BreakGroup::excerpt)
      .def_readonly("rewritten", &BreakGroup::rewritten)
      .def_readonly("hidden", &BreakGroup::hidden);
  py::class_<Notes>(module, "Notes")
      .def(py::init([](const std::vector<CallPtr>& calls) {
        Notes notes;
        for (const CallPtr& call : calls) notes.add(*call, Rules("{}"));
        return notes;
      }))
      .def_property_readonly("requests", &by_name)
      .def_readonly("unknown_parameters", &Notes::unknown_parameters);
  module.attr("SIGNS") = sign_names();
  py::class_<Sign>(module, "Sign")
      .def_readonly("name", &Sign::name)
      .def_readonly("detail", &Sign::detail);
  py::class_<ColdCall>(module, "ColdCall")
      .def_readonly("location", &ColdCall::location)
      .def_readonly("tokens", &ColdCall::tokens)
      .def_readonly("read_tokens", &ColdCall::read_tokens)
      .def_readonly("cost", &ColdCall::cost)
      .def_readonly("pause", &ColdCall::pause)
      .def_readonly("lifetime", &ColdCall::lifetime)
      .def_readonly("has_expired", &ColdCall::has_expired)
      .def_readonly("cause", &ColdCall::cause)
      .def_readonly("is_inferred", &ColdCall::is_inferred)
      .def_readonly("signs", &ColdCall::signs)
      .def_readonly("miss_reason", &ColdCall::miss_reason);
  py::class_<Shortfalls>(module, "Shortfalls")
      .def_readonly("largest", &Shortfalls::largest)
      .def_readonly("by_reason", &Shortfalls::by_reason)
      .def_readonly("by_stated_reason", &Shortfalls::by_stated_reason)
      .def_readonly("key_changes", &Shortfalls::key_changes);
  py::class_<ColdTotal>(module, "ColdTotal")
      .def_readonly("requests", &ColdTotal::requests)
      .def_readonly("inferred_requests", &ColdTotal::inferred_requests)
      .def_readonly("partly_read_requests", &ColdTotal::partly_read_requests)
      .def_readonly("tokens", &ColdTotal::tokens)
      .def_readonly("cost", &ColdTotal::cost)
      .def_readonly("largest", &ColdTotal::largest);
  py::class_<ColdCalls>(module, "ColdCalls")
      .def_readonly("expired", &ColdCalls::expired)
      .def_readonly("rebuilt", &ColdCalls::rebuilt)
      .def_readonly("by_cause", &ColdCalls::by_cause)
      .def_readonly("largest", &ColdCalls::largest);
  py::class_<ResultCost>(module, "ResultCost")
      .def_readonly("results", &ResultCost::results)
      .def_readonly("result_tokens", &ResultCost::result_tokens)
      .def_readonly("sends", &ResultCost::sends)
      .def_readonly("tokens", &ResultCost::tokens)
      .def_readonly("location", &ResultCost::location)
      .def_property_readonly("cost", [](const ResultCost& sum) {
        return sum.unpriced_sends == 0 ? std::optional(sum.picodollars / 1e12) : std::nullopt;
      });
  py::class_<ResultCosts>(module, "ResultCosts")
      .def("costliest", &ResultCosts::costliest)
      .def_readonly("total", &ResultCosts::total)
      .def_readwrite("most_bytes", &ResultCosts::most_bytes);
  py::class_<Price>(module, "Price")
      .def(py::init<std::uint64_t, bool, double, double, double, double, double, double,
                    std::optional<double>, double, double>(),
           py::arg("above"), py::arg("is_assumed"), py::arg("input"), py::arg("read"),
           py::arg("write"), py::arg("long_write"), py::arg("audio"), py::arg("audio_read"),
           py::arg("output"), py::arg("output_audio"), py::arg("output_image"))
      .def_readonly("above", &Price::above)
      .def_readonly("input", &Price::input)
      .def_readonly("read", &Price::read)
      .def_readonly("write", &Price::write)
      .def_readonly("long_write", &Price::write_long)
      .def_readonly("output", &Price::output);
  module.def("reconciled_buckets", [](const Call& call) {
    Ledger ledger;
    ledger.buckets = call.prompt.buckets;
    reconcile(ledger, call);
    return ledger.buckets.counts;
  });
  module.attr("REJECTIONS") = kRejectionNames;
  py::class_<Rejections::Found>(module, "BrokenRule")
      .def_readonly("requests", &Rejections::Found::requests)
      .def_readonly("location", &Rejections::Found::location)
      .def_readonly("path", &Rejections::Found::path);
  py::class_<Rejections>(module, "Rejections")
      .def(py::init([](const Request& request, std::string_view rules) {
        Rejections found;
        found.add(request, Rules(rules));
        return found;
      }))
      .def_readonly("by_rule", &Rejections::by_rule)
      .def_readonly("requests", &Rejections::requests)
      .def_readonly("thoughts", &Rejections::thoughts);
  py::class_<Replay>(module, "Replay")
      .def(py::init<Replay::Choose, PriceList::Find>())
      .def(
          "add", [](Replay& replay, const CallBatch& batch) { replay.add(batch, [](Row&&) {}); },
          WithoutGil())
      .def("add_and_tabulate", &tabulate)
      .def_readwrite("since", &Replay::since)
      .def_property_readonly("by_model", [](const Replay& replay) { return replay.by_model; })
      .def_property_readonly("unpriced",
                             [](const Replay& replay) {
                               return std::vector<std::pair<Tariff, std::uint64_t>>(
                                   replay.bill.unpriced.begin(), replay.bill.unpriced.end());
                             })
      .def_readonly("rejections", &Replay::rejections)
      .def_readonly("notes", &Replay::notes);
  py::class_<Groups>(module, "Groups")
      .def("start", &Groups::start)
      .def_property_readonly("tables", [](const Groups& groups) {
        std::vector<std::vector<std::pair<Groups::Values, ByModel<Totals>>>> tables;
        for (const auto& table : groups.tables()) tables.emplace_back(table.begin(), table.end());
        return tables;
      });
  py::class_<Analysis, Replay>(module, "Analysis")
      .def(py::init<Analysis::Choose, PriceList::Find, NameChange,
                    std::set<std::string, std::less<>>, std::size_t, std::size_t>())
      .def("look_ahead", &Analysis::look_ahead, WithoutGil())
      .def_property_readonly("breaks",
                             [](const Analysis& analysis) { return analysis.breaks.groups(); })
      .def_readwrite("journal", &Analysis::journal)
      // Each gives those since its last call. None is kept before the first.
      .def("take_recent_breaks", [](Analysis& analysis) { return take(analysis.breaks.recent); })
      .def("take_recent_cold_calls",
           [](Analysis& analysis) { return take(analysis.cold_calls.recent); })
      .def_readonly("composition", &Analysis::composition)
      .def_readonly("conversations", &Analysis::conversations)
      .def_readonly("timeline", &Analysis::timeline)
      .def_readonly("shortfalls", &Analysis::shortfalls)
      .def_readonly("cold_calls", &Analysis::cold_calls)
      .def_readonly("result_costs", &Analysis::result_costs)
      .def_readonly("groups", &Analysis::groups);
}

}  // namespace pycontext::bindings
