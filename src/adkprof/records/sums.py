"""Sums of like calls. A sum costs exactly what its calls cost, and is far quicker to report."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from itertools import chain

from adkprof.records.call import BANDS, SUM_PREFIX, Call, EvalLabel, ToolCall
from adkprof.records.prompt import Segment, Tool, ToolSets, merge_segments, per_tool
from adkprof.records.usage import Usage, usage_values


def likeness(call: Call) -> tuple[Hashable, ...]:
    """What calls must share to be summed: their rate key, and all that a report groups by."""
    usage = call.usage
    return (
        call.day.isoformat(),
        call.agent_path,
        call.role,
        call.eval.metric if call.eval else "",
        call.model,
        call.requested_model,
        call.backend,
        call.region,
        call.service_tier,
        bisect_left(BANDS, call.context),
        call.basis,
        call.outcome,
        call.error,
        call.approximate,
        call.counted is None,
        call.count == 0,
        # Impossible usage is clamped when priced, which must not spill over to sound calls.
        None if usage is None else usage.cached + usage.cache_write > usage.prompt,
    )


def add_up(calls: Sequence[Call], split: Sequence[Tool] = ()) -> Call:
    """One call that stands for `calls`, which share a `likeness` and their tools.

    A segment that covers all schemas is first shared out among the tools in `split`.
    """
    if len(calls) == 1 and calls[0].summed:
        return calls[0]
    first = min(calls, key=lambda call: call.at)
    usages = [usage_values(call.usage) for call in calls if call.usage]
    called: Counter[str] = Counter()
    for call in calls:
        for tool_call in call.tool_calls:
            called[tool_call.name] += tool_call.times
    metric = first.eval.metric if first.eval else ""
    return replace(
        first,
        id=first.id if first.summed else SUM_PREFIX + first.id,
        session="",
        invocation="",
        eval=EvalLabel(metric=metric) if metric else None,
        usage=Usage(*map(sum, zip(*usages, strict=True))) if usages else None,
        finish_reason="",
        latency=None,
        max_output_tokens=None,
        segments=_summed_segments(calls, split),
        counted=None if first.counted is None else sum(call.counted or 0 for call in calls),
        tool_calls=tuple(ToolCall(name, times=times) for name, times in called.items()),
        tool_results=(),
        fingerprint=None,
        count=sum(call.count for call in calls),
    )


def sum_like_calls(calls: Iterable[Call]) -> list[Call]:
    """One sum per kind of call. Holds only a few calls of each kind at a time."""
    groups: dict[Hashable, list[Call]] = defaultdict(list)
    tool_sets = ToolSets()
    for call in calls:
        group = groups[likeness(call), tool_sets.number(call.tools)]
        group.append(call)
        if len(group) == 64:
            group[:] = [add_up(group)]
    return [add_up(group) for group in groups.values()]


def _summed_segments(calls: Sequence[Call], split: Sequence[Tool]) -> tuple[Segment, ...]:
    # Most segments recur unchanged, and counting them is far quicker than adding them.
    recurring = Counter(chain.from_iterable(call.segments for call in calls))
    parts: Iterable[tuple[Segment, int]] = recurring.items()
    if split:
        parts = ((part, times) for each, times in parts for part in per_tool([each], split))
    return merge_segments(
        Segment(kind, name, tokens * times, cached * times, written * times)
        for (kind, name, tokens, cached, written), times in parts
    )
