"""How much of a prompt is read from a cache, or written to one, on each backend."""

from dataclasses import dataclass
from typing import NamedTuple

from adkprof.estimate.cast import Actor
from adkprof.estimate.history.sizes import Sizes
from adkprof.estimate.priors import Level
from adkprof.prices.book import PriceBook
from adkprof.records.snapshot import Cache, Llm
from adkprof.records.usage import Usage

_UNKNOWN_MINIMUM = 1_024  # OpenAI's


class CacheUse(NamedTuple):
    read: int = 0
    written: int = 0  # by the call itself, as Claude does it
    created: int = 0  # by a request before the call, as Gemini does it


@dataclass
class _Prefix:
    sent: int = 0  # the previous prompt
    held: int = 0  # in an explicit cache
    since: int = 0  # the turn in which that was made


def caches_by_itself(llm: Llm) -> bool:
    return any(family in llm.model for family in ("gemini", "gpt-")) or llm.backend == "openai"


def cache_minimum(book: PriceBook, llm: Llm, *, explicit: bool = False) -> int:
    minimum = book.cache_minimum(llm.model, backend=llm.backend, explicit=explicit)
    return minimum or _UNKNOWN_MINIMUM


class Caches:
    """The caches of one conversation."""

    def __init__(self, config: Cache | None, book: PriceBook, sizes: Sizes, level: Level) -> None:
        self.config = config
        self.recorded = False  # whether a replayed run holds the calls that made its caches
        self._book, self._sizes, self._level = book, sizes, level
        self._prefixes: dict[tuple[int, Actor], _Prefix] = {}
        self._minimums: dict[tuple[Actor, bool], int] = {}

    def use(self, actor: Actor, thread: int, turn: int, prompt: int) -> CacheUse:
        prefix = self._prefixes.setdefault((thread, actor), _Prefix())
        shared = prefix.sent if prefix.sent <= prompt else min(actor.count.total, prompt)
        prefix.sent = prompt
        use = self._use(actor, prefix, turn, prompt, shared, self.config if not thread else None)
        if self._level is not Level.HIGH:
            return use
        return CacheUse(0, use.written and prompt, use.created)

    def minimum(self, actor: Actor, *, explicit: bool = False) -> int:
        if (actor, explicit) not in self._minimums:
            minimum = cache_minimum(self._book, actor.llm, explicit=explicit)
            self._minimums[actor, explicit] = minimum
        return self._minimums[actor, explicit]

    def _use(
        self,
        actor: Actor,
        prefix: _Prefix,
        turn: int,
        prompt: int,
        shared: int,
        config: Cache | None,
    ) -> CacheUse:
        llm = actor.llm
        if config:
            smallest = max(config.min_tokens, self.minimum(actor, explicit=True))
            if "claude" in llm.model and prompt >= smallest:
                read = shared if shared >= smallest else 0
                return CacheUse(read, prompt - read)
            if llm.client == "gemini" and shared >= smallest:
                if 0 < prefix.held <= prompt and turn - prefix.since < config.cache_intervals:
                    return CacheUse(prefix.held)
                prefix.held, prefix.since = shared, turn
                return CacheUse(shared, created=shared)
        if not caches_by_itself(llm):
            return CacheUse()
        if self._level is Level.LOW:  # earlier cases have left the head in the cache
            shared = max(shared, min(actor.count.total, prompt))
        if shared < self.minimum(actor):
            return CacheUse()
        rate = 1 if self._level is Level.LOW else self._sizes.hit_rate(llm.model)
        return CacheUse(round(shared * rate))


def as_recorded(was: Usage, head_was: int, prompt: int) -> CacheUse:
    """What the prompt has gained or lost is in its head, and is cached as far as that was."""
    change = prompt - was.prompt
    read_share = min(1, was.cached / head_was) if head_was else was.cached / was.prompt
    written_share = min(1 - read_share, was.cache_write / (head_was or was.prompt))
    read = min(max(was.cached + round(change * read_share), 0), prompt)
    return CacheUse(
        read, min(max(was.cache_write + round(change * written_share), 0), prompt - read)
    )
