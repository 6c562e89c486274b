"""What a call is charged against a cap: before it is sent, and once it has been answered."""

from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime
from decimal import Decimal
from functools import partial
from typing import TYPE_CHECKING

from adkprof.capture.cap.account import Amount
from adkprof.prices.book import PriceBook
from adkprof.records.call import Call
from adkprof.records.cost import ZERO
from adkprof.records.usage import Usage
from adkprof.records.words import listed

if TYPE_CHECKING:
    from adkprof.capture.exchange import Exchange

RESERVED_OUTPUT = 4096
_DEFAULT_CACHE_SECONDS = 3600

# An amount, and what is missing from its dollars because it has no price.
Charge = tuple[Amount, str]


def reservation(exchange: "Exchange", book: PriceBook) -> Charge:
    """Counts the prompt, so it is too slow for an event loop."""
    backend, region, tier = exchange.destination
    if exchange.unmetered in ("images", "videos"):
        return Amount(), f"making {exchange.unmetered} with {exchange.model}"
    prompt = exchange.prompt.count_for(exchange.model, backend, role=exchange.role).total
    if exchange.basis == "hosted":
        return _dearer(book, exchange.at, partial(_hosted, exchange.model, prompt, exchange.at))
    if exchange.role == "cache":
        usage = Usage(prompt=prompt, cache_token_seconds=prompt * _cache_seconds(exchange))
    elif exchange.unmetered:
        usage = Usage(prompt=prompt)
    else:
        output = min(exchange.max_output_tokens or RESERVED_OUTPUT, RESERVED_OUTPUT)
        usage = Usage(prompt=prompt, output=output)
    call = Call(
        id=exchange.id,
        at=exchange.at,
        model=exchange.model,
        backend=backend,
        region=region,
        service_tier=tier,
        usage=usage,
        basis=exchange.basis,
    )
    return _dearer(book, call.at, partial(_priced, call, usage))


def settlement(call: Call | None, reserved: Amount, book: PriceBook) -> Charge:
    if call is None or not call.billed:
        return Amount(), ""
    if call.usage is None:
        return reserved, ""
    amount, unpriced = _dearer(book, call.at, partial(_priced, call, call.usage))
    if unpriced or call.usage_unknown:
        amount = Amount(max(amount.usd, reserved.usd), amount.tokens)
    if call.usage_unknown:
        amount = Amount(amount.usd, max(amount.tokens, reserved.tokens))
    return amount, unpriced


def _dearer(book: PriceBook, at: datetime, price: Callable[[PriceBook], Charge]) -> Charge:
    """`--prices-on` changes what a report shows, but not what the provider bills."""
    billed, unpriced = price(book.at(at.date()))
    shown = price(book)[0] if book.on else billed
    return max(billed, shown, key=lambda amount: amount.usd), unpriced


def _priced(call: Call, usage: Usage, book: PriceBook) -> Charge:
    cost = book.cost(call)
    if cost and "cached" in cost.missing:  # no cache is dearer to read than fresh input
        cost = book.cost(replace(call, usage=replace(usage, cached=0, cached_audio=0)))
    amount = Amount(cost.total if cost else ZERO, usage.total)
    if call.basis == "scripted" or (cost and not cost.missing):
        return amount, ""
    model = call.model or "a model without a name"
    if cost is None:
        return amount, model
    if "service_tier" in cost.missing:
        return amount, f"the {call.service_tier} tier of {model}"
    return amount, f"{listed(cost.missing)} on {model}"


def _hosted(metric: str, uploaded: int, at: datetime, book: PriceBook) -> Charge:
    if (hosted := book.hosted_metric(metric, at.date(), uploaded=uploaded)) is None:
        return Amount(tokens=uploaded), f"the Vertex-hosted metric {metric}"
    tokens = hosted.calls * (max(hosted.prompt) + uploaded + max(hosted.output))
    return Amount(hosted.high_usd, tokens), ""


def _cache_seconds(exchange: "Exchange") -> int:
    config = exchange.prompt.body["config"]
    if ttl := config["ttl"]:
        return round(Decimal(ttl.removesuffix("s")))
    if expires := config["expire_time"]:
        return max(0, round(expires.timestamp() - datetime.now(UTC).timestamp()))
    return _DEFAULT_CACHE_SECONDS
