"""Fits an offline count to the prompt size that the provider reported."""

from adkprof.records.prompt import (
    PromptCount,
    Segment,
    apportion,
    lay_cache,
    merge_segments,
    per_tool,
)
from adkprof.records.usage import Usage

TOLERANCE = 0.15


def reconcile(count: PromptCount | None, usage: Usage | None) -> tuple[Segment, ...]:
    """Segments that sum to `usage.prompt`, with the cached tokens on the earliest of them."""
    return per_tool(fit(count, usage), count.tools if count else ())


def fit(count: PromptCount | None, usage: Usage | None) -> tuple[Segment, ...]:
    """The same with all schemas as one segment, so that more tools take no more time."""
    if usage is None or not usage.prompt:
        return ()
    pieces = list(count.pieces) if count else []
    media = min(usage.media, usage.prompt)
    if media and not any(piece.kind == "media" for piece in pieces):
        pieces.append(Segment("media", "", 0))

    sizes = [piece.tokens for piece in pieces]
    as_reported = [i for i, piece in enumerate(pieces) if media and piece.kind == "media"]
    as_counted = [i for i, piece in enumerate(pieces) if not media or piece.kind != "media"]
    _scale(sizes, as_reported, media)
    rest = usage.prompt - media
    shortfall = rest - sum(sizes[i] for i in as_counted)
    labels = [(piece.kind, piece.name) for piece in pieces]
    if shortfall > TOLERANCE * rest:
        labels.append(("unattributed", ""))
        sizes.append(shortfall)
    else:
        _scale(sizes, as_counted, rest)

    segments = merge_segments(lay_cache(labels, sizes, usage.cached, usage.cache_write))
    return tuple(each for each in segments if each.tokens or each.kind == "tool_schema")


def _scale(sizes: list[int], positions: list[int], total: int) -> None:
    shares = apportion(total, [sizes[i] for i in positions])
    for position, share in zip(positions, shares, strict=True):
        sizes[position] = share
