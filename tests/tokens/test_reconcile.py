from itertools import groupby

from hypothesis import given, settings
from hypothesis import strategies as st

from adkprof.records.prompt import PromptCount, Segment, Tool, schemas_of
from adkprof.records.usage import Usage
from adkprof.tokens.reconcile import reconcile


def count_of(*pieces):
    tools = tuple(Tool(name, tokens) for kind, name, tokens in pieces if kind == "tool_schema")
    segments = []
    for is_schema, run in groupby(pieces, lambda piece: piece[0] == "tool_schema"):
        segments += schemas_of(tools) if is_schema else [Segment(*piece) for piece in run]
    return PromptCount(tuple(segments), tools)


COUNT = count_of(
    ("instruction", "", 100),
    ("tool_schema", "a", 200),
    ("tool_schema", "b", 600),
    ("user", "", 100),
)


def sizes(segments):
    return {segment.name or segment.kind: segment.tokens for segment in segments}


def test_a_count_within_15_percent_is_scaled_to_the_reported_prompt():
    expected = {"instruction": 110, "a": 220, "b": 660, "user": 110}
    assert sizes(reconcile(COUNT, Usage(prompt=1_100))) == expected


def test_a_larger_shortfall_is_unattributed():
    expected = {"instruction": 100, "a": 200, "b": 600, "user": 100, "unattributed": 200}
    assert sizes(reconcile(COUNT, Usage(prompt=1_200))) == expected


def test_a_larger_excess_is_scaled_down():
    expected = {"instruction": 50, "a": 100, "b": 300, "user": 50}
    assert sizes(reconcile(COUNT, Usage(prompt=500))) == expected


def test_a_prompt_that_was_not_counted_is_all_unattributed():
    assert reconcile(None, Usage(prompt=90, cached=40)) == (Segment("unattributed", "", 90, 40),)


def test_media_is_taken_as_reported_and_not_scaled():
    count = count_of(("user", "", 100), ("media", "", 258))
    assert sizes(reconcile(count, Usage(prompt=1_230, media=1_120))) == {
        "user": 110,
        "media": 1_120,
    }


def test_cache_reads_fall_on_the_earliest_tokens_and_writes_on_the_next():
    segments = reconcile(COUNT, Usage(prompt=1_000, cached=400, cache_write=550))
    assert [(s.cached, s.written) for s in segments] == [(100, 0), (200, 0), (100, 500), (0, 50)]


def test_a_tools_results_are_cached_by_their_place_in_the_conversation():
    count = count_of(("tool_result", "a", 10), ("history", "", 10), ("tool_result", "a", 80))
    assert reconcile(count, Usage(prompt=100, cached=20)) == (
        Segment("tool_result", "a", 90, 10),
        Segment("history", "", 10, 10),
    )


@settings(derandomize=True)
@given(st.lists(st.integers(0, 5_000), min_size=5, max_size=5), st.data())
def test_parts_always_add_up(counted, data):
    labels = [
        ("instruction", ""),
        ("tool_schema", "a"),
        ("tool_schema", "b"),
        ("media", ""),
        ("user", ""),
    ]
    count = count_of(*((*label, size) for label, size in zip(labels, counted, strict=True)))
    prompt = data.draw(st.integers(0, 30_000))
    cached, media = data.draw(st.integers(0, prompt)), data.draw(st.integers(0, prompt))
    segments = reconcile(count, Usage(prompt=prompt, cached=cached, media=media))
    assert sum(segment.tokens for segment in segments) == prompt
    assert sum(segment.cached for segment in segments) == cached
    assert all(0 <= segment.cached <= segment.tokens for segment in segments)
