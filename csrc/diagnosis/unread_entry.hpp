#pragma once
#include <cstddef>

#include "cache/cache.hpp"
#include "diagnosis/difference.hpp"
#include "diagnosis/lineage.hpp"

namespace pycontext {

/// Why a cache that goes by markers did not serve the text after token `from`, which was sent
/// before in the same place. Either a change spoilt the predecessor's entry, or a marker is
/// missing.
[[nodiscard]] Difference why_unread(const Call& call, const Relation& relation, const Cache& cache,
                                    std::size_t from);

}  // namespace pycontext
