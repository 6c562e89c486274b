"""Thinking that is most of the bill."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from adkprof.analysis.documents.common import Finding
from adkprof.analysis.findings.evidence import Evidence, caller, most_first
from adkprof.analysis.findings.repricing import gain, usage_of
from adkprof.records.call import Call
from adkprof.records.words import percent

LEAST_SHARE = 0.50
LEAST_TOKENS_A_CALL = 500


def thinking_dominates(evidence: Evidence) -> Iterator[Finding]:
    totals = evidence.profile.totals
    if evidence.profile.basis == "predicted" or not totals.thinking:
        return
    if totals.cost_usd and not totals.unpriced_calls:
        share, of = float((totals.cost.thinking or 0) / totals.cost_usd), "the cost"
    else:
        tokens = totals.prompt + totals.tool_use + totals.output + totals.thinking
        share, of = totals.thinking / tokens, "all tokens"
    each = totals.thinking // (totals.calls or 1)
    if share < LEAST_SHARE or each < LEAST_TOKENS_A_CALL:
        return
    calls = [call for call in evidence.pooled if usage_of(call).thinking]
    thinkers = Counter[str]()
    for call in calls:
        thinkers[caller(call)] += usage_of(call).thinking
    saved = gain(calls, map(_thinking_half_as_much, calls), evidence.book)
    yield Finding(
        id="thinking-dominates",
        message=f"Thinking is {percent(share, 1)} of {of}: {each:,} tokens a call, by"
        f" {most_first(thinkers)}.",
        saving_usd=saved,
        fix="Lower thinking_level or set a thinking_budget, and check the answers with your evals."
        + (" The saving is for half as much thinking." if saved else ""),
    )


def _thinking_half_as_much(call: Call) -> Call:
    usage = usage_of(call)
    return replace(call, usage=replace(usage, thinking=usage.thinking // 2))
