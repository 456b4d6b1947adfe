#include "bindings/areas.hpp"

PYBIND11_MODULE(_core, module) {
  pycontext::bindings::register_logs(module);
  pycontext::bindings::register_transcripts(module);
  pycontext::bindings::register_tokens(module);
  pycontext::bindings::register_shards(module);
  pycontext::bindings::register_breakdowns(module);
  pycontext::bindings::register_journal(module);
  pycontext::bindings::register_analysis(module);
  pycontext::bindings::register_caches(module);
  pycontext::bindings::register_outline(module);
}
