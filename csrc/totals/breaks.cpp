#include "totals/breaks.hpp"

#include "base/utf8.hpp"

namespace pycontext {
namespace {

/// An edit that moves down the history with each turn is one fault, and so is a shuffle of tools.
std::string place_of(const Difference& difference, const std::string& section) {
  const bool is_order =
      difference.cause == Cause::KeyOrder || difference.cause == Cause::ToolChange;
  if (difference.cause == Cause::Breakpoint) return {};
  if (section == "tools" && is_order) return section;
  std::string place = difference.path;
  if (section != "system") std::erase_if(place, utf8::is_digit);
  return section + ' ' + place;
}

void add_to(BreakGroup& group, const Difference& difference, const std::string& section,
            const Request& earlier, const Row& row) {
  group.totals += row.totals;
  group.paths.insert(difference.path);
  if (group.totals.requests != 1) return;
  group.cause = difference.cause.value_or(Cause::Unknown);
  group.path = difference.path;
  group.section = section;
  group.situation = difference.situation;
  group.location = row.request().location;
  group.previous_location = earlier.location;
  group.time = row.request().time;
  group.excerpt = excerpt(difference.before, difference.after);
  if (group.cause == Cause::Template) group.rewritten.emplace(earlier, row.request());
}

}  // namespace

BreakPlace Breaks::add(Difference& difference, const Call& call, const Relation& relation,
                       Row& row) {
  constexpr std::uint64_t kSearchedForHidden = 50;
  name_cause(difference, call, relation, name_change_);
  auto section = section_of(difference, call.request);
  const Cause cause = difference.cause.value_or(Cause::Unknown);
  auto key = std::string(name_of(cause)) + ' ' + place_of(difference, section);
  key += difference.situation;  // Each has a fix of its own.
  BreakGroup& group = groups_[key];
  add_to(group, difference, section, relation.predecessor->request, row);
  if (group.totals.requests <= kSearchedForHidden) {
    for (auto& later : later_differences(difference, call, relation, name_change_))
      group.hidden.emplace(later.cause.value_or(Cause::Unknown), later.path);
  }
  if (recent) {
    add_to((*recent)[key], difference, section, relation.predecessor->request, row);
    (*recent)[key].hidden = group.hidden;
  }
  row.cause = cause;
  row.break_path = difference.path;
  return {std::move(section), std::move(key)};
}

}  // namespace pycontext
