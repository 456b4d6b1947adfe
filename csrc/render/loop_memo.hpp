#pragma once
#include <optional>
#include <span>
#include <vector>

#include "render/operators.hpp"
#include "render/program.hpp"
#include "render/workspace.hpp"

namespace pycontext::render {

/// Spares a loop the passes that an earlier render made, so that a turn runs the template on its
/// new messages alone.
///
/// Beside its item, a pass depends only on its watches: the expressions that look outside it, such
/// as `loop.index0 > ns.last_question`. It is written from memory if each has its old value.
class LoopMemo {
 public:
  LoopMemo(const Node& loop, std::span<const Value> slots, Workspace& space)
      : loop_(digest_of_address(&loop)), slots_(slots), space_(&space) {}

  /// Repeats the item's pass if it can. Or else the caller must run it, and then `remember`.
  template <class Evaluate>
  bool repeat(const Value& item, std::vector<Value>& output, Evaluate evaluate) {
    const LoopPass* known = start(item, output.size());
    if (known == nullptr) return false;
    for (const LoopPass::Step& step : known->steps) {
      if (step.node != nullptr && step.node->op == Op::StoreAttribute) {
        store(step);
      } else if (!is_identical(step.value, step.node != nullptr
                                               ? evaluate(*step.node)
                                               : as_input(slots_[step.slot], step.slot))) {
        undo_stores();
        return false;
      }
    }
    output.insert(output.end(), known->output.begin(), known->output.end());
    return true;
  }

  void note(const LoopPass::Step& step);
  void remember(std::span<const Value> output);

 private:
  /// An attribute of a namespace as it was, and how many the namespace had.
  struct Undo {
    Value target;
    Value name;
    Value value;
    std::size_t size;
  };

  const LoopPass* start(const Value& item, std::size_t output_size);
  void store(const LoopPass::Step& step);
  void undo_stores();

  Digest loop_;
  std::span<const Value> slots_;
  Workspace* space_;

  // Of the pass that is under way.
  std::optional<Digest> key_;  ///< Nothing if it cannot be remembered.
  std::size_t output_start_ = 0;
  std::vector<LoopPass::Step> steps_;
  std::vector<Undo> undoing_;
};

}  // namespace pycontext::render
