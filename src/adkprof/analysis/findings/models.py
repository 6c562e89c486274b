"""A model that is retired, rerouted or about to change price."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import date

from adkprof.analysis.documents.common import Finding
from adkprof.analysis.findings.evidence import Evidence
from adkprof.analysis.totals import totals_of
from adkprof.analysis.whatif import unsplit
from adkprof.prices.book import PriceBook
from adkprof.prices.names import clean_model_name
from adkprof.records.call import Call
from adkprof.records.sums import sum_like_calls
from adkprof.records.words import dollars

NOTICE_DAYS = 60

_SERVERS = {"gemini": "The Gemini API", "vertex": "Vertex AI"}


def model_outlook(evidence: Evidence) -> Iterator[Finding]:
    return model_findings(evidence.pooled, evidence.book)


def model_findings(calls: Iterable[Call], book: PriceBook) -> Iterator[Finding]:
    """As of the day of the prices, else of the last call, so a report reads the same for ever."""
    sums = sum_like_calls(unsplit(call) for call in calls if call.usage and call.billed)
    if not sums:
        return
    day = book.on or max(call.day for call in sums)
    asked = {
        (clean_model_name(call.requested_model or call.model), call.backend): None for call in sums
    }
    ends = (finding for model, backend in asked for finding in _ends(model, backend, day, book))
    yield from {finding.message: finding for finding in ends}.values()

    changing: dict[tuple[str, date], list[Call]] = defaultdict(list)
    for call in sums:
        change = book.outlook(call.model, backend=call.backend, day=day).change
        if change and _is_near(change.day, day):
            changing[change.rates.model, change.day].append(call)
    for (model, when), affected in changing.items():
        yield from _price_change(model, affected, book.at(day), book.at(when))


def _ends(model: str, backend: str, day: date, book: PriceBook) -> Iterator[Finding]:
    outlook = book.outlook(model, backend=backend, day=day)
    if (end := outlook.retirement) and _is_near(end.day, day):
        state = "is at the end of its life"
        if end.day:
            state = f"{'was retired' if end.day <= day else 'will be retired'} on {end.day}"
        yield Finding(
            id="model-retired",
            message=f"{model} {state} (source: {end.source.name}).",
            fix="Move to a current model, and run your evals on it.",
        )
    if (reroute := outlook.reroute) and _is_near(reroute.day, day):
        server = book.card(model, backend=backend, day=day).backend
        when = f", from {reroute.day}" if reroute.day else ""
        yield Finding(
            id="model-rerouted",
            message=f"{_SERVERS.get(server, server)} answers requests for {model} with"
            f" {reroute.to}{when} (source: {reroute.source.name}).",
            fix=f"Ask for {reroute.to}, or another current model, by name.",
        )


def _price_change(
    model: str, calls: Sequence[Call], before: PriceBook, after: PriceBook
) -> Iterator[Finding]:
    now, then = totals_of(calls, before).cost_usd, totals_of(calls, after).cost_usd
    if now is not None and then is not None and now != then:
        yield Finding(
            id="price-change",
            message=f"The price of {model} {'rises' if then > now else 'falls'} on {after.on}:"
            f" the same calls will cost {dollars(then)} instead of {dollars(now)}.",
            fix=f"Set budgets and caps by the new price: add --prices-on {after.on}.",
        )


def _is_near(event: date | None, day: date) -> bool:
    return event is None or (event - day).days <= NOTICE_DAYS
