#include <pybind11/functional.h>
#include <pybind11/stl.h>

#include "bindings/areas.hpp"
#include "replay/simulation.hpp"

namespace pycontext::bindings {

namespace py = pybind11;

namespace {

template <class T>
py::bytes packed(const std::vector<T>& numbers) {
  return {reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(T)};
}

Served serve(Cache& cache, std::vector<Token> tokens, const std::vector<Token>& generated,
             std::int64_t start, std::int64_t end) {
  const std::size_t prompt_size = tokens.size();
  tokens.insert(tokens.end(), generated.begin(), generated.end());
  Visit visit(std::move(tokens), prompt_size);
  visit.start = start;
  visit.end = end;
  return cache.serve(visit);
}

}  // namespace

void register_caches(py::module_& module) {
  py::register_exception<SpoolError>(
      module, "SpoolError", py::module_::import("pycontext.base.errors").attr("InputError"));
  py::class_<Served>(module, "Served")
      .def_readonly("hit", &Served::hit)
      .def_readonly("matched_to", &Served::matched_to)
      .def_readonly("from_tier", &Served::from_tier);
  py::class_<Cache>(module, "Cache")
      .def(py::init([](std::string_view rules) { return make_cache(Rules(rules)); }))
      .def(
          "serve",
          [](Cache& cache, std::vector<Token> tokens, const std::vector<Token>& generated,
             std::int64_t start, std::int64_t end) {
            return serve(cache, std::move(tokens), generated, start, end).hit;
          },
          py::arg("prompt"), py::arg("generated"), py::arg("start") = 0, py::arg("end") = 0)
      .def("look_up",
           [](const Cache& cache, const std::vector<Token>& prompt) {
             return cache.look_up(Visit(prompt, prompt.size()));
           })
      .def("served", &serve, py::arg("prompt"), py::arg("generated"), py::arg("start") = 0,
           py::arg("end") = 0);
  py::class_<Hits>(module, "Hits")
      .def_readonly("blocks", &Hits::blocks)
      .def_readonly("tokens", &Hits::tokens);
  py::class_<ReuseProfile>(module, "ReuseProfile")
      .def("least_recently_used", &ReuseProfile::least_recently_used, WithoutGil())
      .def("optimal", &ReuseProfile::optimal, WithoutGil())
      .def("within", &ReuseProfile::within, WithoutGil())
      .def_property_readonly("prompt_blocks", &ReuseProfile::prompt_blocks)
      .def_property_readonly("distinct_tokens", &ReuseProfile::distinct_tokens);
  py::classh<Experiment>(module, "Experiment")
      .def(py::init<const std::vector<std::string>&, std::size_t, bool>())
      .def("add_trace", py::overload_cast<Trace&>(&Experiment::add), WithoutGil())
      .def_property_readonly("most_requests",
                             [](const Experiment& experiment) {
                               std::vector<std::uint64_t> most(experiment.clusters.size());
                               std::ranges::transform(experiment.clusters, most.begin(),
                                                      &Cluster::most_requests);
                               return most;
                             })
      .def_readonly("hit_tokens", &Experiment::hit_tokens)
      .def_readonly("tier_tokens", &Experiment::tier_tokens)
      .def_readwrite("concurrency", &Experiment::concurrency)
      .def_readwrite("keeps_requests", &Experiment::keeps_requests)
      .def_property_readonly("times", [](const Experiment& all) { return packed(all.times); })
      .def_property_readonly("sizes", [](const Experiment& all) { return packed(all.sizes); })
      .def("hits", [](const Experiment& all, std::size_t i) { return packed(all.hits.at(i)); })
      .def_readonly("without_duration", &Experiment::without_duration)
      .def_readonly("profile", &Experiment::profile)
      .def_readonly("requests", &Experiment::requests)
      .def_readonly("total_tokens", &Experiment::total_tokens)
      .def_readonly("longest", &Experiment::longest)
      .def_readonly("without_time", &Experiment::without_time);
  py::class_<Simulation>(module, "Simulation")
      .def(py::init<Simulation::Choose, std::optional<Microseconds>>())
      .def("add", &Simulation::add, WithoutGil())
      .def_property_readonly("notes", &Simulation::notes);
}

}  // namespace pycontext::bindings
