from adkprof.records.call import ToolCall
from tests.support.calls import make_call
from tests.support.findings import CACHED, INPUT, OUTPUT, finding

ID = "repeated-tool-call"


def asks(*arguments, name="get_table", **fields):
    tool_calls = tuple(ToolCall(name, hashed) for hashed in arguments)
    return make_call(user=1_000, output=20, tool_calls=tool_calls, **fields)


def test_the_saving_is_the_model_calls_that_only_repeated():
    found = finding(ID, [asks("a"), asks("a", cached=600), asks("a", "b")])
    assert "2 of 4 tool calls" in found.message
    assert "get_table (2 times)" in found.message
    assert found.saving_usd == 400 * INPUT + 600 * CACHED + 20 * OUTPUT


def test_other_arguments_invocations_or_agents_are_no_repeat():
    other_agent = asks("a", agent_path=("shop", "child"))
    assert finding(ID, [asks("a"), asks("b"), asks("a", invocation="inv2"), other_agent]) is None


def test_calls_without_hashes_are_not_taken_to_be_the_same():
    assert finding(ID, [asks(""), asks("")]) is None


def test_transfers_and_a_rare_retry_are_fine():
    assert finding(ID, [asks("a", name="transfer_to_agent") for _ in range(3)]) is None
    assert finding(ID, [*(asks(str(i)) for i in range(20)), asks("0")]) is None
