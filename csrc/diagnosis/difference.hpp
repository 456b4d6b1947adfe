#pragma once
#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "diagnosis/cause.hpp"
#include "request/parameter.hpp"
#include "tokens/call.hpp"

namespace pycontext {

// Situations that call for another fix than the usual one of their cause.
inline constexpr std::string_view kMarkedTail = "marked-tail";
inline constexpr std::string_view kReminder = "reminder";
inline constexpr std::string_view kByProvider = "by-provider";

/// Where two requests, as they were logged, differ.
struct Difference {
  std::string path;
  /// The two values at `path`, as compact JSON unless they are strings. Empty for a missing one.
  std::string before;
  std::string after;
  /// The requests agree here, and the chat template wrote them differently.
  bool by_template = false;

  std::optional<Cause> cause{};  ///< Nothing until it is named.
  bool is_in_tools = false;
  std::optional<std::size_t> message{};
  const Part* old_part = nullptr;
  const Part* new_part = nullptr;
  std::string_view situation{};
  bool spoils_entry =
      false;  ///< The cache goes by markers, so text ahead of the change is lost too.
  /// Unless the change is of a kind that has a name, such as a timestamp, a marker is what lacks.
  bool needs_name = false;
};

/// "system", "tools", "history", or empty for a setting.
[[nodiscard]] std::string section_of(const Difference& difference, const Request& later);

/// The difference that makes two prompts part after `shared_tokens`.
[[nodiscard]] Difference locate_difference(const Call& earlier, const Call& later,
                                           std::size_t shared_tokens,
                                           std::span<const Parameter> parameters);

// Of the requests alone, whether or not a template would show it.
[[nodiscard]] std::optional<Difference> tools_difference(const Request& earlier,
                                                         const Request& later);
[[nodiscard]] std::optional<Difference> message_difference(std::size_t index,
                                                           const Request& earlier,
                                                           const Request& later);

/// The first of the parameters that differs, and that is part of the prefix by that section.
[[nodiscard]] std::optional<Difference> parameter_difference(const Request& earlier,
                                                             const Request& later,
                                                             std::span<const Parameter> parameters,
                                                             Section section = Section::Messages);

/// The first difference that is not in the prompt: the model, the salt, or one of the parameters.
[[nodiscard]] std::optional<Difference> setting_difference(const Request& earlier,
                                                           const Request& later,
                                                           std::span<const Parameter> parameters);

/// The block that should have carried a marker, for the prefix to be read up to token `end`.
[[nodiscard]] Difference missing_marker(const Call& call, std::size_t end);

/// A window on two texts, around their first differing character.
struct Excerpt {
  std::size_t offset = 0;  ///< In bytes, from the start of the texts.
  std::size_t lead = 0;    ///< The characters of each window that come before the difference.
  std::string before;
  std::string after;
};

/// Enough to recognise a secret in, such as a private key. Reports mask it, and then show less.
inline constexpr std::size_t kQuotedReach = 2048;

/// `reach` is in bytes, on each side.
[[nodiscard]] Excerpt excerpt(std::string_view before, std::string_view after,
                              std::size_t reach = kQuotedReach);

}  // namespace pycontext
