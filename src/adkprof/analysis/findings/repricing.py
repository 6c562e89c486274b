"""Prices a change to thousands of calls by pricing a few sums of them."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from decimal import Decimal
from itertools import chain
from typing import NamedTuple

from adkprof.analysis.whatif import saving
from adkprof.prices.book import PriceBook
from adkprof.prices.rates import Rates
from adkprof.records.call import BANDS, Call
from adkprof.records.prompt import Segment, merge_segments
from adkprof.records.usage import Usage, usage_values

_NO_USAGE = Usage()


class Shift(NamedTuple):
    """What a change would add to one call's usage."""

    call: Call
    prompt: int = 0
    cached: int = 0
    cache_write: int = 0
    tool_use: int = 0
    cache_token_seconds: int = 0


def usage_of(call: Call) -> Usage:
    return call.usage or _NO_USAGE


def gain(before: Iterable[Call], after: Iterable[Call], book: PriceBook) -> Decimal | None:
    """The saving, if there is one that can be priced. Never $0."""
    amount = saving(before, after, book)
    return amount if amount and amount > 0 else None


def gain_from(shifts: Iterable[Shift], book: PriceBook) -> Decimal | None:
    groups: dict[Hashable, list[Shift]] = defaultdict(list)
    for shift in shifts:
        band_after = bisect_left(BANDS, shift.call.context + shift.prompt)
        groups[_rate_key(shift.call), band_after].append(shift)
    before, after = [], []
    for group in groups.values():
        calls, *added = zip(*group, strict=True)
        total = _total(calls)
        usage = usage_of(total)
        changed = {
            name: getattr(usage, name) + sum(amounts)
            for name, amounts in zip(Shift._fields[1:], added, strict=True)
        }
        before.append(total)
        after.append(replace(total, usage=replace(usage, **changed)))
    return gain(before, after, book)


def pooled(calls: Iterable[Call], book: PriceBook, *, split: bool = True) -> list[Call]:
    """One call per caller, tool set and rate. Only its usage, count and segments are sums.

    Without `split` it has no segments, which is enough for calls that are priced as they are.
    """
    groups: dict[Hashable, list[Call]] = defaultdict(list)
    tool_sets: dict[Hashable, int] = {}
    numbers: dict[int, int] = {}  # calls mostly share one tuple of tools, which is slow to hash
    for call in calls:
        if call.usage and call.billed:
            if (tools := numbers.get(id(call.tools))) is None:
                tools = numbers[id(call.tools)] = tool_sets.setdefault(call.tools, len(tool_sets))
            kind = call.agent_path, call.role, call.basis, call.requested_model, not call.count
            groups[_rate_key(call), kind, tools].append(call)
    if not split:
        return [_total(group) for group in groups.values()]
    pools = []
    for group in groups.values():
        # Each of these leaves the long-context rate at its own point as it shrinks.
        apart = len(group) == 1 or short_context_rates(group[0], book)
        pools += group if apart else [_total(group, _segment_sums(group))]
    return pools


def short_context_rates(call: Call, book: PriceBook) -> Rates | None:
    """For a call that pays a long-context rate, the rates that a short prompt pays."""
    paid = book.rates_for(call)
    short = book.rates(
        call.model,
        backend=call.backend,
        region=call.region,
        service_tier=call.service_tier,
        day=call.day,
    )
    return short if paid and short and paid.input > short.input else None


def _rate_key(call: Call) -> Hashable:
    band = bisect_left(BANDS, call.context)
    return call.model, call.backend, call.region, call.service_tier, call.day, band


def _total(calls: Sequence[Call], segments: tuple[Segment, ...] = ()) -> Call:
    columns = zip(*(usage_values(call.usage) for call in calls), strict=True)
    count = sum(call.count for call in calls)
    return replace(calls[0], usage=Usage(*map(sum, columns)), segments=segments, count=count)


def _segment_sums(calls: Sequence[Call]) -> tuple[Segment, ...]:
    # Most segments recur unchanged, and counting them is far quicker than adding them.
    times = Counter(chain.from_iterable(call.segments for call in calls))
    segments = [
        Segment(kind, name, tokens * n, cached * n, written * n)
        for (kind, name, tokens, cached, written), n in times.items()
    ]
    if unsplit := [usage_of(call) for call in calls if not call.segments]:
        rest = sum(unsplit, _NO_USAGE)
        segments.append(Segment("unattributed", "", rest.prompt, rest.cached, rest.cache_write))
    return merge_segments(segments)
