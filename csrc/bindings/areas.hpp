#pragma once
#include <pybind11/pybind11.h>

namespace pycontext::bindings {

void register_logs(pybind11::module_& module);
void register_shards(pybind11::module_& module);
void register_tokens(pybind11::module_& module);
void register_analysis(pybind11::module_& module);
void register_breakdowns(pybind11::module_& module);
void register_caches(pybind11::module_& module);

using WithoutGil = pybind11::call_guard<pybind11::gil_scoped_release>;

}  // namespace pycontext::bindings
