#pragma once
#include <optional>
#include <span>

#include "diagnosis/difference.hpp"
#include "diagnosis/lineage.hpp"

namespace pycontext {

/// What a request changes before text that its predecessor already sent.
/// Whether that costs anything is for the cache to say.
class Change {
 public:
  /// A change in a conversation's newest message counts only if `enough` shared tokens follow it.
  Change(const Call& later, const Relation& relation, std::span<const Parameter> parameters,
         std::size_t enough = kSharedPassage);

  explicit operator bool() const { return is_in_text_ || setting_; }

  /// The first difference. Requires that there is a change.
  [[nodiscard]] Difference locate() const;

 private:
  const Call* later_;
  const Relation* relation_;
  std::span<const Parameter> parameters_;
  bool is_in_text_;
  std::optional<Difference> setting_;
};

}  // namespace pycontext
