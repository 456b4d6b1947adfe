#pragma once
#include <functional>
#include <optional>
#include <vector>

#include "diagnosis/difference.hpp"
#include "diagnosis/lineage.hpp"

namespace pycontext {

/// Names what differs in an excerpt, if it is a kind of text that has a name, such as a timestamp.
/// The flag says that the old text had stood unchanged for some time.
using NameChange = std::function<std::optional<Cause>(const Excerpt&, bool was_stable)>;

/// Sets the cause of a difference between a call and its predecessor, by what changed. Where whole
/// messages or tools moved, it also shortens the path to the first of them.
void name_cause(Difference& difference, const Call& later, const Relation& relation,
                const NameChange& name_change);

/// The differences after `first`, with their causes. They cost nothing until it is fixed.
[[nodiscard]] std::vector<Difference> later_differences(const Difference& first, const Call& later,
                                                        const Relation& relation,
                                                        const NameChange& name_change);

}  // namespace pycontext
