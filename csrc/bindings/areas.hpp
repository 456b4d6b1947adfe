#pragma once
#include <pybind11/pybind11.h>

#include <string_view>

namespace pycontext::bindings {

// In the order of the calls. A class comes before its uses, so that the stub for mypy can name it.
void register_logs(pybind11::module_& module);
void register_transcripts(pybind11::module_& module);
void register_tokens(pybind11::module_& module);
void register_shards(pybind11::module_& module);
void register_breakdowns(pybind11::module_& module);
void register_journal(pybind11::module_& module);
void register_analysis(pybind11::module_& module);
void register_caches(pybind11::module_& module);
void register_outline(pybind11::module_& module);

using WithoutGil = pybind11::call_guard<pybind11::gil_scoped_release>;

/// A view of Python's `bytes`. A plain `string_view` would be a `str` in the stub.
struct Bytes : std::string_view {
  using std::string_view::string_view;
};

}  // namespace pycontext::bindings

template <>
struct pybind11::detail::type_caster<pycontext::bindings::Bytes>
    : string_caster<pycontext::bindings::Bytes, true> {
  static constexpr auto name = const_name("bytes");
};
