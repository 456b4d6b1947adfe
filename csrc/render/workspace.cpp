#include "render/workspace.hpp"

#include <vector>

namespace pycontext::render {

void decline(const char* what) { throw Unsupported(what); }

Value Workspace::text(const json::Written& written) {
  const auto whole = text(written.text).text();
  std::vector<Value> spans;
  for (std::size_t i = 0; i < written.origins.size(); ++i) {
    const auto [begin, origin] = written.origins[i];
    const auto end = i + 1 < written.origins.size() ? written.origins[i + 1].offset : whole.size();
    if (end > begin) spans.push_back(Value::of_text(whole.substr(begin, end - begin), origin));
  }
  return rope(spans);
}

Value Workspace::marked_text(std::string_view bytes) {
  if (cuts_ == nullptr) return text(bytes);
  std::vector<Value> spans;
  cuts_->mark(text(bytes).text(), nullptr, spans);
  return rope(spans);
}

Value Workspace::keep_string(const Value& string) {
  if (!string.is(Kind::Rope)) return string;
  Value kept = string.without(kGrowable).with(kStable);
  kept.pointer = kept_.copy(string.spans()).data();
  return kept;
}

void Workspace::keep_pass(Digest key, std::span<const LoopPass::Step> steps,
                          std::span<const Value> output) {
  constexpr std::size_t kBytesInTable = 2 * (sizeof(Digest) + sizeof(LoopPass));
  if (bytes() + output.size_bytes() > bytes_at_start_ + (limits_.bytes / 4)) return;
  LoopPass& pass = passes_.find_or_add(key, {});
  if (pass.versions++ == 0) pass_bytes_ += kBytesInTable;
  pass_bytes_ -= pass.bytes();
  pass.steps.assign(steps.begin(), steps.end());
  pass.output.assign(output.begin(), output.end());
  pass_bytes_ += pass.bytes();
}

std::optional<std::string_view> Workspace::identity(std::span<const Value> inputs) {
  std::size_t count = 0;
  for (const Value& input : inputs) {
    if (input.is(Kind::Rope) && !input.has(kStable)) {
      count += input.size;
    } else if (!is_lasting(input)) {
      return std::nullopt;
    }
  }
  count += inputs.size();
  auto* const key = allocate<Value>(count);
  auto* out = key;
  for (const Value& input : inputs) {
    *out++ = input;
    if (input.is(Kind::Rope) && !input.has(kStable)) {
      out[-1].pointer = nullptr;
      out = std::ranges::copy(input.spans(), out).out;
    }
  }
  return bytes_of(std::span(key, count));
}

}  // namespace pycontext::render
