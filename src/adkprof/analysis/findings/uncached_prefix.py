"""A prefix that stays the same, is large enough to cache, and is paid for in full."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal

from adkprof.analysis.documents.common import Finding
from adkprof.analysis.findings.evidence import Evidence, caller
from adkprof.analysis.findings.repricing import Shift, gain_from, usage_of
from adkprof.analysis.findings.reuse import Reuse, as_hits, conversation_of
from adkprof.prices.book import PriceBook
from adkprof.records.words import counted

LEAST_MISSES = 2
LEAST_SHARE = 0.50

# ContextCacheConfig's defaults.
TTL_SECONDS = 1_800
CACHE_INTERVALS = 10

_TURN_ON = "Give the App a context_cache_config=ContextCacheConfig()."


def uncached_prefix(evidence: Evidence) -> Iterator[Finding]:
    explicit = {call.agent_path for call in evidence.pooled if call.role == "cache"}
    for uses in evidence.reuse:
        first = uses[0].call
        if first.agent_path in explicit or any(usage_of(use.call).cache_write for use in uses):
            continue
        misses = [use for use in uses if use.missed and not use.changed]
        lost = sum(use.tokens - usage_of(use.call).cached for use in misses)
        if len(misses) < LEAST_MISSES or lost < LEAST_SHARE * sum(use.tokens for use in uses):
            continue
        if all(use.call.fingerprint for use in misses):
            saved, fix = _remedy(uses, evidence.book)
            prefix = "that an earlier call had sent, which is enough to cache."
        else:
            saved, fix = None, "Record a run with `adkprof run` to see whether a cache would pay."
            prefix = (
                "of instruction and tools, which is enough to cache. This source does not show"
                " whether the instruction stayed the same."
            )
        yield Finding(
            id="uncached-prefix",
            message=f"On {len(misses):,} of {counted(len(uses), 'call')}, {caller(first)} paid in"
            f" full for about {lost // len(misses):,} tokens {prefix}{evidence.scope}",
            saving_usd=saved,
            fix=fix,
        )


def _remedy(uses: Sequence[Reuse], book: PriceBook) -> tuple[Decimal | None, str]:
    rates = book.rates_for(uses[0].call)
    if rates is None:
        return None, _TURN_ON
    if rates.storage is not None:
        if saved := gain_from(_with_explicit_caches(uses), book):
            return saved, f"{_TURN_ON} The saving is net of creating and storing the caches."
        return None, (
            "ADK's explicit cache is made anew for each session, and these sessions are too short"
            " for it to pay. Send less, or keep more turns in one session."
        )
    stable = [Reuse(use.call) if use.changed else use for use in uses]
    saved = gain_from(as_hits(stable, book), book)
    if rates.cache_write and rates.cache_write > rates.input:
        return saved, f"{_TURN_ON} It needs ADK 2 for this model. The saving is net of writes."
    return saved, "This provider caches by itself: check that no proxy or setting prevents it."


@dataclass(slots=True)
class _Cache:
    tokens: int
    created: datetime
    invocations: set[str]


def _with_explicit_caches(uses: Sequence[Reuse]) -> Iterator[Shift]:
    """As ADK does it: one cache per session, from its second call on, kept for the whole TTL."""
    caches: dict[Hashable, _Cache] = {}
    for use in uses:
        call, conversation = use.call, conversation_of(use.call)
        cache = caches.pop(conversation, None)
        if use.changed:
            continue
        if cache:
            cache.invocations.add(call.invocation)
            age = (call.at - cache.created).total_seconds()
            if age > TTL_SECONDS or len(cache.invocations) > CACHE_INTERVALS:
                cache = None
        created = 0
        if not cache and use.earlier and conversation_of(use.earlier) == conversation:
            created = use.tokens
            cache = _Cache(created, call.at, {call.invocation})
        if cache and cache.tokens:
            caches[conversation] = cache
            usage = usage_of(call)
            read = min(cache.tokens, usage.prompt) - usage.cached
            # Creating a cache is billed as `tool_use` is: as input beside the prompt.
            yield Shift(
                call, cached=read, tool_use=created, cache_token_seconds=created * TTL_SECONDS
            )
