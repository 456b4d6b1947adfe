"""One rule to a file, with its documentation. `docs/rules.md` is made from these."""

from pycontext.linter.rules import (
    chat_template,
    clock,
    content_order,
    counter,
    edits,
    history_edit,
    live_state,
    misplaced_marker,
    random_value,
    sliding_window,
    too_many_markers,
    unordered,
    varying_tools,
)

RULES = {
    rule.name: rule
    for rule in (
        clock.RULE,
        random_value.RULE,
        counter.RULE,
        live_state.RULE,
        content_order.RULE,
        unordered.RULE,
        varying_tools.RULE,
        sliding_window.RULE,
        history_edit.RULE,
        misplaced_marker.RULE,
        too_many_markers.RULE,
        chat_template.RULE,
        edits.VISIBLE,
        edits.INVISIBLE,
    )
}
