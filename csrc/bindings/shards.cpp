#include <pybind11/functional.h>

#include "bindings/areas.hpp"
#include "cache/block_survey.hpp"
#include "tokens/digest.hpp"

namespace pycontext::bindings {
namespace {

namespace py = pybind11;

/// `numbers` are pairs of an offset in the shard and a count, by offset.
void set_new_blocks(Batch& batch, const py::buffer& numbers, std::uint64_t start) {
  using Pair = std::array<std::uint64_t, 2>;
  const py::buffer_info info = numbers.request();
  const auto size = static_cast<std::size_t>(info.size * info.itemsize) / sizeof(Pair);
  const std::span pairs(static_cast<const Pair*>(info.ptr), size);
  for (Request& request : batch.requests) {
    const Pair wanted{request.offset - start, 0};
    const auto found = std::ranges::lower_bound(pairs, wanted);
    const bool is_listed = found != pairs.end() && found->front() == wanted.front();
    request.new_blocks = static_cast<std::uint32_t>(is_listed ? found->back() : 0);
  }
}

}  // namespace

void register_shards(py::module_& module) {
  module.def("count_ahead", &digests::count_ahead, WithoutGil());
  module.def("write_digest", [](Batch& batch) { return py::bytes(digests::write(batch)); });
  module.def(
      "read_digest",
      [](Bytes digest, Reading& reading, std::uint64_t line, std::uint64_t offset) {
        return digests::read(digest, reading, {line, offset});
      },
      WithoutGil());
  module.def("set_new_blocks", &set_new_blocks);
  module.attr("TIME_BEFORE_SHARD") = BlockSurvey::kTimeBefore;
  py::class_<BlockSurvey>(module, "BlockSurvey")
      .def(py::init<BlockSurvey::Choose>())
      .def("add",
           [](BlockSurvey& survey, const Batch& batch) {
             const auto sightings = survey.add(batch);
             return py::bytes(bytes_of(sightings));
           })
      .def_property_readonly("is_complete", &BlockSurvey::is_complete);
}

}  // namespace pycontext::bindings
