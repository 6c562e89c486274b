"""Adds up calls and their dollars."""

from collections.abc import Iterable
from decimal import Decimal

from adkprof.analysis.documents.common import CostParts, Totals
from adkprof.prices.book import PriceBook
from adkprof.records.call import Call
from adkprof.records.cost import COST_PARTS, ZERO, Cost

BEYOND_PROMPT = COST_PARTS[1:]
TOKEN_FIELDS = ("prompt", "cached", "cache_write", "tool_use", "output", "thinking")


class Tally:
    __slots__ = ("_calls", "_dollars", "_priced", "_tokens", "_unknown", "_unpriced")

    def __init__(self) -> None:
        self._calls = self._unpriced = self._unknown = 0
        self._priced = False
        self._tokens = [0] * len(TOKEN_FIELDS)
        self._dollars = [ZERO] * len(COST_PARTS)

    def add(self, call: Call, cost: Cost | None) -> None:
        if not call.billed:
            return
        self._calls += call.count
        if call.usage_unknown:
            self._unknown += call.count
        if call.usage is None:
            return
        for i, name in enumerate(TOKEN_FIELDS):
            self._tokens[i] += getattr(call.usage, name)
        if cost is None or cost.missing:
            self._unpriced += call.count
        if known(cost):
            self._priced = True
            for i, name in enumerate(COST_PARTS):
                self._dollars[i] += getattr(cost, name)

    def totals(self) -> Totals:
        priced = self._priced or not self._calls
        return Totals(
            calls=self._calls,
            **dict(zip(TOKEN_FIELDS, self._tokens, strict=True)),
            cost_usd=sum(self._dollars, ZERO) if priced else None,
            unpriced_calls=self._unpriced,
            unknown_usage_calls=self._unknown,
            cost=CostParts(**dict(zip(COST_PARTS, self._dollars, strict=True)) if priced else {}),
        )


def known(cost: Cost | None) -> Cost | None:
    return cost if cost and cost.is_known else None


def totals_of(calls: Iterable[Call], book: PriceBook) -> Totals:
    tally = Tally()
    for call in calls:
        tally.add(call, book.cost(call))
    return tally.totals()


def add_dollars(amounts: Iterable[Decimal | None]) -> Decimal | None:
    """The sum of those that are known; None when none is."""
    priced = [amount for amount in amounts if amount is not None]
    return sum(priced, ZERO) if priced else None
