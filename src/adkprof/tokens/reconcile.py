"""Fits an offline count to the prompt size that the provider reported."""

from adkprof.records.prompt import (
    PromptCount,
    Segment,
    apportion,
    lay_cache,
    merge_segments,
    split_schemas,
)
from adkprof.records.usage import Usage

TOLERANCE = 0.15


def reconcile(count: PromptCount | None, usage: Usage | None) -> tuple[Segment, ...]:
    """Segments that sum to `usage.prompt`, with the cached tokens on the earliest of them."""
    if usage is None or not usage.prompt:
        return ()
    tools = count.tools if count else ()
    pieces = _with_one_schema_block(count) if count else []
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

    segments: list[Segment] = []
    for segment in merge_segments(lay_cache(labels, sizes, usage.cached, usage.cache_write)):
        if segment.kind == "tool_schema":
            segments += split_schemas(segment, tools)
        elif segment.tokens:
            segments.append(segment)
    return tuple(segments)


def _with_one_schema_block(count: PromptCount) -> list[Segment]:
    pieces = [piece for piece in count.pieces if piece.kind != "tool_schema"]
    if count.tools:
        first = next(i for i, piece in enumerate(count.pieces) if piece.kind == "tool_schema")
        pieces.insert(first, Segment("tool_schema", "", sum(tool.tokens for tool in count.tools)))
    return pieces


def _scale(sizes: list[int], positions: list[int], total: int) -> None:
    shares = apportion(total, [sizes[i] for i in positions])
    for position, share in zip(positions, shares, strict=True):
        sizes[position] = share
