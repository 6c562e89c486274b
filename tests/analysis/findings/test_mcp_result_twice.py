from adkprof.records.prompt import ToolResult
from tests.support.calls import make_call
from tests.support.findings import CACHED, INPUT, as_large_set, finding

ID = "mcp-result-twice"


def calls(repeated, **fields):
    held = {"instruction": 500, "results": {"query": 2_000}} | fields
    first = make_call(tool_results=(ToolResult("query", 2_000, repeated),), **held)
    return [first, make_call(cached=2_500, **held)]


def test_the_copy_is_saved_on_every_call_that_carries_it():
    found = finding(ID, calls(repeated=1_000))
    assert "query" in found.message
    assert found.saving_usd == 1_000 * INPUT + 1_000 * CACHED


def test_in_a_large_set_only_the_calls_looked_at_are_claimed():
    found = finding(ID, as_large_set([*calls(1_000), *calls(1_000)], recent=2))
    assert found.saving_usd == 1_000 * INPUT + 1_000 * CACHED
    assert "latest 2 calls" in found.message


def test_no_copy_a_short_summary_or_a_trifle_is_fine():
    assert finding(ID, calls(repeated=0)) is None
    assert finding(ID, calls(repeated=300)) is None
    assert finding(ID, calls(repeated=1_000, instruction=100_000)) is None
