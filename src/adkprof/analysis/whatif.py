"""What the same calls would have cost with a smaller prompt."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from decimal import Decimal

from adkprof.analysis.totals import add_dollars
from adkprof.prices.book import PriceBook
from adkprof.records.call import Call
from adkprof.records.prompt import Segment


def shrink(call: Call, cut: Callable[[Segment], int]) -> Call:
    """Takes `cut(segment)` tokens out of each segment, with their share of its cached tokens."""
    if call.usage is None:
        return call
    kept: list[Segment] = []
    tokens = cached = written = 0
    for segment in call.segments:
        if removed := min(cut(segment), segment.tokens):
            read = segment.cached * removed // segment.tokens
            wrote = (segment.cached + segment.written) * removed // segment.tokens - read
            tokens, cached, written = tokens + removed, cached + read, written + wrote
            segment = segment._replace(
                tokens=segment.tokens - removed,
                cached=segment.cached - read,
                written=segment.written - wrote,
            )
        if segment.tokens or not removed:
            kept.append(segment)
    if not tokens:
        return call
    was = call.usage
    prompt, cache_write = was.prompt - tokens, was.cache_write - written
    usage = replace(
        was,
        prompt=prompt,
        cached=was.cached - cached,
        cache_write=cache_write,
        cache_write_1h=was.cache_write_1h * cache_write // (was.cache_write or 1),
        # A smaller explicit cache is cheaper to keep, too.
        cache_token_seconds=was.cache_token_seconds * prompt // was.prompt,
    )
    return replace(call, usage=usage, segments=tuple(kept), counted=None)


def without_tools(calls: Iterable[Call], names: Collection[str]) -> list[Call]:
    """The calls as they would be had these tools not been declared, judges' copies included."""

    def cut(segment: Segment) -> int:
        return segment.tokens if segment.kind == "tool_schema" and segment.name in names else 0

    return _with_corrections(
        calls,
        lambda call: replace(
            shrink(call, cut), tools=tuple(tool for tool in call.tools if tool.name not in names)
        ),
    )


def without_output_schemas(calls: Iterable[Call], names: Collection[str]) -> list[Call]:
    """The calls as they would be had these tools been declared without an output schema."""

    def change(call: Call) -> Call:
        tools = {tool.name: tool for tool in call.tools if tool.name in names and tool.tokens}

        def cut(segment: Segment) -> int:
            tool = tools.get(segment.name) if segment.kind == "tool_schema" else None
            return segment.tokens * tool.output_schema_tokens // tool.tokens if tool else 0

        return shrink(call, cut)

    return _with_corrections(calls, change)


def unsplit(call: Call) -> Call:
    """The same total, and much quicker to price and to add up."""
    usage = call.usage
    if usage and usage.cached + usage.cache_write > usage.prompt:
        return call  # only its segments say how much of that was billed
    return replace(call, segments=())


def saving(before: Iterable[Call], after: Iterable[Call], book: PriceBook) -> Decimal | None:
    """In dollars, over the calls that have a price; None when none has."""
    old, new = (
        add_dollars(cost.total for c in calls if c.billed and (cost := book.cost(unsplit(c))))
        for calls in (before, after)
    )
    return None if old is None else old - (new or 0)


def _with_corrections(calls: Iterable[Call], change: Callable[[Call], Call]) -> list[Call]:
    """A cache that shrinks gets a smaller refund when it is deleted early."""
    originals = list(calls)
    changed = [change(call) for call in originals]
    sizes = {
        old.id: (new.usage.prompt, old.usage.prompt)
        for old, new in zip(originals, changed, strict=True)
        if old.role == "cache" and old.usage and new.usage and old.usage.prompt
    }
    # Sums have lost the link from a correction to its cache, so they shrink as all caches do.
    overall = sum(new for new, _ in sizes.values()), sum(old for _, old in sizes.values())
    for i, call in enumerate(changed):
        if call.count == 0 and call.usage and sizes:
            new, old = sizes.get(call.id.rpartition("+")[0], overall)
            seconds = call.usage.cache_token_seconds * new // old
            changed[i] = replace(call, usage=replace(call.usage, cache_token_seconds=seconds))
    return changed
