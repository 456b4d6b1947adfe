#include "render/loop_memo.hpp"

#include <algorithm>
#include <ranges>

namespace pycontext::render {

const LoopPass* LoopMemo::start(const Value& item, std::size_t output_size) {
  constexpr std::size_t kMostVersions = 4;  // One that keeps changing is quicker to run.
  spoil();
  steps_.clear();
  undoing_.clear();
  output_start_ = output_size;
  if (!is_lasting(item)) return nullptr;
  key_ = digest(bytes_of(std::span(&item, 1)), loop_);
  const LoopPass* known = space_->find_pass(*key_);
  if (known != nullptr && known->versions == kMostVersions) spoil();
  return known;
}

void LoopMemo::note(const LoopPass::Step& step) {
  constexpr std::size_t kMostSteps = 48;
  const auto is_same_read = [&](const LoopPass::Step& known) {
    return known.node == nullptr && known.slot == step.slot;
  };
  if (step.node == nullptr && std::ranges::any_of(steps_, is_same_read)) return;
  // A macro that the pass calls is known by its node, since the call notes what it reads.
  const bool is_callee = step.node != nullptr && step.value.is(Kind::Macro);
  if (!(is_lasting(step.value) || is_callee) || steps_.size() == kMostSteps) spoil();
  if (key_) steps_.push_back(step);
}

void LoopMemo::remember(std::span<const Value> output) {
  if (key_) space_->keep_pass(*key_, steps_, output.subspan(output_start_));
}

void LoopMemo::store(const LoopPass::Step& step) {
  const Value& target = slots_[step.slot];
  require(target.is(Kind::Namespace), "this assignment");
  const std::size_t size = static_cast<const Namespace*>(target.pointer)->size;
  undoing_.push_back(
      {target, step.node->value, plain_attribute(target, step.node->value.text()), size});
  set_attribute(*space_, target, step.node->value, step.value);
}

void LoopMemo::undo_stores() {
  for (const Undo& undo : std::views::reverse(undoing_)) {
    set_attribute(*space_, undo.target, undo.name, undo.value);
    static_cast<Namespace*>(undo.target.state)->size = undo.size;
  }
}

}  // namespace pycontext::render
