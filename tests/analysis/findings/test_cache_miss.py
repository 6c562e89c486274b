from dataclasses import replace
from decimal import Decimal

from adkprof.records.prompt import Segment
from tests.support.findings import CACHED, INPUT, finding, turn

ID = "cache-miss"


def changing(**fields):
    return [turn(i, text=f"v{i}", **{"instruction": 10_000} | fields) for i in range(5)]


def test_a_cache_that_never_hits_names_the_instruction():
    found = finding(ID, changing())
    assert "hit rate of shop is 0%" in found.message
    assert "first thing to change was the instruction, on 4 of 5 calls" in found.message
    assert found.saving_usd == 4 * 10_000 * (INPUT - CACHED)
    assert finding("uncached-prefix", changing()) is None


def test_separate_sessions_could_share_only_the_instruction_and_tools():
    calls = [
        turn(i, text=f"v{i}", session=f"s{i}", follows=False, instruction=8_000, user=2_000)
        for i in range(5)
    ]
    assert finding(ID, calls).saving_usd == 4 * 8_000 * (INPUT - CACHED)


def test_a_small_instruction_that_changes_loses_the_history_behind_it():
    assert finding(ID, changing(instruction=50, results={"search": 9_950})).saving_usd == (
        4 * 10_000 * (INPUT - CACHED)
    )


def test_a_changing_tool_list_names_the_tools():
    calls = [turn(i, instruction=100, tools={"a": 9_000, f"b{i}": 900}) for i in range(3)]
    assert "was the tool list (b0 and b1)" in finding(ID, calls).message


def test_when_both_change_the_one_that_the_provider_caches_first_is_named():
    calls = [turn(i, text=f"v{i}", instruction=100, tools={f"b{i}": 9_900}) for i in range(3)]
    assert "was the instruction" in finding(ID, calls).message
    tools_first = [replace(call, segments=call.segments[::-1]) for call in calls]
    assert "was the tool list" in finding(ID, tools_first).message


def with_history(i, tokens):
    segments = (Segment("history", "", tokens), Segment("user", "", 500))
    return turn(i, follows=False, prompt=tokens + 500, output=200, segments=segments)


def test_a_sliding_window_names_the_history():
    found = finding(ID, [with_history(i, 20_000) for i in range(4)])
    assert "was the history" in found.message
    assert found.saving_usd is None


def test_a_history_that_grows_around_a_dynamic_instruction_is_not_blamed():
    assert finding(ID, [with_history(i, 20_000 + 600 * i) for i in range(4)]) is None


def test_on_claude_the_writes_that_were_lost_become_reads():
    calls = changing(model="claude-sonnet-4-6", backend="anthropic", cache_write=10_000)
    assert finding(ID, calls).saving_usd == 4 * 10_000 * Decimal("3.45e-6")


def test_a_change_is_no_fault_where_a_cache_could_not_have_hit_or_hit_anyway():
    assert finding(ID, changing(instruction=4_000)) is None
    assert finding(ID, changing(seconds=3_600)) is None
    assert finding(ID, changing(latency=60.0)) is None
    assert finding(ID, changing(cached=9_000)) is None
    assert finding(ID, changing(role="judge")) is None
    assert finding(ID, changing(fingerprint=None)) is None
    assert finding(ID, changing()[:2]) is None


def test_edits_between_runs_are_not_cache_misses():
    calls = [
        turn(i, text=f"v{i}", run=f"r{i}", session=f"s{i}", follows=False, instruction=10_000)
        for i in range(5)
    ]
    assert finding(ID, calls) is None


def test_two_agents_may_have_two_instructions():
    calls = [
        turn(i, text=f"v{i % 2}", agent_path=("shop", f"a{i % 2}"), instruction=10_000)
        for i in range(6)
    ]
    assert finding(ID, calls) is None
