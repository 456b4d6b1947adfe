#pragma once
#include "diagnosis/lineage.hpp"

namespace pycontext {

/// Whether `later` changes something before text that its predecessor already sent.
/// Whether that costs anything is for the cache to say.
[[nodiscard]] bool changes_sent_text(const Call& later, const Relation& relation);

/// The same for two versions of one prompt. A change in the newest message counts only if `enough`
/// shared tokens follow it.
[[nodiscard]] bool changes_sent_text(const Call& earlier, const Call& later, const Overlap& overlap,
                                     std::size_t enough);

}  // namespace pycontext
