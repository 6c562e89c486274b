"""Reads what ADK drops when it converts a provider's response.

Each reader takes a whole response or one event of a stream, as the provider's SDK gives it.
"""

from typing import Any

from adkprof.backends.destination import tier_name
from adkprof.backends.usage import Report
from adkprof.importers.usage import modality_counts

_ANTHROPIC_ENDINGS = {"max_tokens": "MAX_TOKENS", "refusal": "SAFETY"}


def read_anthropic(report: Report, item: Any) -> None:
    """ADK drops the one-hour cache writes and the searches, and ADK 1 much else."""
    message = getattr(item, "message", item)
    if reason := _dig(getattr(item, "delta", message), "stop_reason"):
        report.finish_reason = _ANTHROPIC_ENDINGS.get(reason, "STOP")
    if (usage := getattr(message, "usage", None)) is None:
        return
    _read_names(report, getattr(message, "model", None), getattr(usage, "service_tier", None))
    counts = report.provider_counts
    # A stream's last event may leave out any input count that has not changed.
    fresh = counts.get("prompt", 0) - counts.get("cached", 0) - counts.get("cache_write", 0)
    _keep(
        report,
        cached=_dig(usage, "cache_read_input_tokens"),
        cache_write=_dig(usage, "cache_creation_input_tokens"),
        cache_write_1h=_dig(usage, "cache_creation", "ephemeral_1h_input_tokens"),
        searches=_dig(usage, "server_tool_use", "web_search_requests"),
        thinking=_dig(usage, "output_tokens_details", "thinking_tokens"),
    )
    fresh = _dig(usage, "input_tokens") or fresh
    counts["prompt"] = fresh + counts.get("cached", 0) + counts.get("cache_write", 0)
    counts["output"] = max(0, (usage.output_tokens or 0) - counts.get("thinking", 0))


def read_openai(report: Report, item: Any) -> None:
    """Chat and Responses. ADK drops the tier that served, the searches and, on Chat, the model."""
    response = getattr(item, "response", item)
    _read_names(report, _dig(response, "model"), _dig(response, "service_tier"))
    kinds = [step.type for step in _dig(response, "output") or ()]
    _keep(report, searches=kinds.count("web_search_call"))
    _read_chat_usage(report, _dig(response, "usage"))


def read_litellm(report: Report, item: Any) -> None:
    """ADK drops the one-hour cache writes, the searches and the media, and ADK 1 all writes."""
    _read_names(report, None, _dig(item, "service_tier"))
    usage = _dig(item, "usage")
    _read_chat_usage(report, usage)
    details = _dig(usage, "prompt_tokens_details")
    _keep(
        report,
        cache_write=_dig(usage, "cache_creation_input_tokens"),
        cache_write_1h=_dig(details, "cache_creation_token_details", "ephemeral_1h_input_tokens"),
        searches=_dig(usage, "server_tool_use", "web_search_requests")
        or _dig(details, "web_search_requests"),
    )
    if report.backend in ("gemini", "vertex") and (total := _dig(usage, "total_tokens")):
        # LiteLLM adds tool use to the prompt unless it came from a search. Older versions leave
        # it in the total alone.
        named = _dig(details, "tool_use_tokens") or 0
        prompt = usage.prompt_tokens - (0 if _dig(details, "web_search_requests") else named)
        tool_use = named or max(0, total - prompt - usage.completion_tokens)
        thinking = _dig(usage, "completion_tokens_details", "reasoning_tokens") or 0
        _keep(report, prompt=prompt, tool_use=tool_use, thinking=thinking)
        report.provider_counts["output"] = max(0, usage.completion_tokens - thinking)


def read_interaction(report: Report, item: Any) -> None:
    """ADK drops the searches and the media, and before 2.17 all but input and output."""
    interaction = getattr(item, "interaction", item)
    _read_names(report, _dig(interaction, "model"), _dig(interaction, "service_tier"))
    # A search shows in a whole interaction's steps, in a stream's deltas, or in the usage.
    searched = sum(
        len(_dig(step, "arguments", "queries") or ())
        for step in _dig(interaction, "steps") or [_dig(item, "delta")]
        if _dig(step, "type") == "google_search_call"
    )
    so_far = 0 if _dig(interaction, "steps") else report.provider_counts.get("searches", 0)
    _keep(report, searches=so_far + searched)
    if (usage := _dig(interaction, "usage")) is None:
        return
    grounded = {tool.type: tool.count for tool in _dig(usage, "grounding_tool_count") or ()}
    sent, cached, made = (
        [(part.modality, part.tokens) for part in _dig(usage, f"{side}_tokens_by_modality") or ()]
        for side in ("input", "cached", "output")
    )
    _keep(
        report,
        prompt=usage.total_input_tokens,
        cached=usage.total_cached_tokens,
        tool_use=usage.total_tool_use_tokens,
        output=usage.total_output_tokens,
        thinking=usage.total_thought_tokens,
        searches=grounded.get("google_search"),
        maps_prompts=int(bool(grounded.get("google_maps"))),
        **modality_counts(sent, cached, made),
    )


def _read_chat_usage(report: Report, usage: Any) -> None:
    sent, made = _dig(usage, "prompt_tokens_details"), _dig(usage, "completion_tokens_details")
    media = modality_counts(
        [(kind, _dig(sent, f"{kind}_tokens")) for kind in ("audio", "image", "video")],
        [],
        [(kind, _dig(made, f"{kind}_tokens")) for kind in ("audio", "image")],
    )
    _keep(report, cached=_dig(sent, "cached_tokens"), **media)


def _read_names(report: Report, model: Any, tier: Any) -> None:
    if model:
        report.provider_model = str(model)
    if tier:
        report.service_tier = tier_name(tier)


def _keep(report: Report, **counts: int | None) -> None:
    report.provider_counts |= {name: count for name, count in counts.items() if count}


def _dig(value: Any, *names: str) -> Any:
    """An SDK keeps a field that it does not know yet as a plain dict."""
    for name in names:
        value = value.get(name) if isinstance(value, dict) else getattr(value, name, None)
    return value
