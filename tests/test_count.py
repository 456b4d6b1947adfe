import pytest

import pycontext
from pycontext import InputError
from pycontext.policies.tool_trimming import trim_tool
from tests.models import TEMPLATE
from tests.traffic import agent_log, user
from tests.twins import counting

REQUEST = agent_log(conversations=1)[-1]
MESSAGES, TOOLS = REQUEST["messages"], REQUEST["tools"]


def total(model, messages, tools=None):
    return len(next(counting.token_ids(model, [{"messages": messages, "tools": tools}])))


def test_marginal_costs_follow_their_definition(model):
    result = pycontext.count(REQUEST, model=model)
    everything = total(model, MESSAGES, TOOLS)
    alone, with_tools = total(model, MESSAGES[:1]), total(model, MESSAGES[:1], TOOLS)
    without_results = total(model, [m for m in MESSAGES if m["role"] != "tool"], TOOLS)
    assert (result.exact, result.tokens.total) == (True, everything)
    assert vars(result.marginal) == {
        "system": alone,
        "tools": with_tools - alone,
        "conversation": without_results - with_tools,
        "tool_results": everything - without_results,
    }
    assert result.tools[1].name == TOOLS[1]["function"]["name"]
    assert result.tools[1].tokens == everything - total(model, MESSAGES, TOOLS[:1] + TOOLS[2:])
    assert result.trimmed_tools == total(model, MESSAGES[:1], list(map(trim_tool, TOOLS))) - alone


def test_the_preamble_does_not_depend_on_the_number_of_tools(model):
    one, four = (pycontext.count({**REQUEST, "tools": t}, model=model) for t in (TOOLS[:1], TOOLS))
    assert one.tools == four.tools[:1]
    assert one.tool_preamble == four.tool_preamble > 0


def test_a_stub_is_added_and_subtracted_where_the_template_needs_one(model, tmp_path):
    guard = "{% if messages[-1].role == 'system' %}{{ raise_exception('no question') }}{% endif %}"
    (tmp_path / "strict.jinja").write_text(guard + TEMPLATE)
    strict = pycontext.count(REQUEST, model=model, chat_template=tmp_path / "strict.jinja")
    assert strict.marginal.system == total(model, [MESSAGES[0], user("")]) - total(
        model, [user("")]
    )
    assert strict.marginal.tools == pycontext.count(REQUEST, model=model).marginal.tools


def test_parts_that_are_absent_cost_nothing():
    result = pycontext.count({"messages": [user("Hello there")]})
    assert vars(result.marginal) == {
        "system": 0,
        "tools": 0,
        "conversation": result.tokens.total,
        "tool_results": 0,
    }
    assert not result.exact


def test_trimming_keeps_a_parameter_that_is_called_description():
    schema = {
        "title": "T",
        "properties": {"description": {"description": "Prose.", "enum": [{"title": 1}]}},
    }
    tool = {
        "function": {
            "description": "Finds files, e.g. logs in v1.2 form. Slow.",
            "parameters": schema,
        }
    }
    assert trim_tool(tool)["function"] == {
        "description": "Finds files, e.g. logs in v1.2 form.",
        "parameters": {"properties": {"description": {"enum": [{"title": 1}]}}},
    }


def test_a_log_is_not_a_request(tmp_path):
    (tmp_path / "log").write_text('{"messages": [{"role": "user"}]}\n' * 2)
    with pytest.raises(InputError, match="several requests"):
        pycontext.count(tmp_path / "log")
