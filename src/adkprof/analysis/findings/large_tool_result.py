"""A large tool result that stays in the history, and so is sent on every later call."""

from collections import Counter
from collections.abc import Iterator

from adkprof.analysis.documents.common import Finding
from adkprof.analysis.findings.evidence import Evidence, is_adks
from adkprof.analysis.findings.repricing import Shift, gain_from, usage_of
from adkprof.records.call import Call
from adkprof.records.prompt import tool_of
from adkprof.records.words import counted, listed, percent
from adkprof.tokens.reconcile import TOLERANCE

LARGE_TOKENS = 4_000
LEAST_RESENDS = 2
LEAST_SHARE = 0.20


def large_tool_result(evidence: Evidence) -> Iterator[Finding]:
    calls = [call for call in evidence.singles if call.role == "agent"]
    largest = Counter[str]()
    for call in calls:
        for result in call.tool_results:
            # A skill is loaded in order to stay.
            tool = tool_of(result.name)
            if result.tokens >= LARGE_TOKENS and not is_adks(tool):
                largest[result.name] = max(largest[result.name], result.tokens)
    if not largest:
        return
    resent, shifts = Counter[str](), []
    for call in calls:
        tokens = cached = written = 0
        for kind, name, size, read, wrote in call.segments:
            if kind == "tool_result" and name in largest and (old := _old_part(call, name, size)):
                resent[name] += old
                # Older results stand earlier, so they are the first to be cached.
                tokens, cached = tokens + old, cached + min(read, old)
                written += min(wrote, old - min(read, old))
        if tokens:
            shifts.append(Shift(call, -tokens, -cached, -written))
    prompt = sum(usage_of(call).prompt for call in evidence.singles)
    if len(shifts) < LEAST_RESENDS or resent.total() < LEAST_SHARE * prompt:
        return
    names = [f"{name} (up to {largest[name]:,} tokens)" for name, _ in resent.most_common()]
    saved = gain_from(shifts, evidence.book)
    yield Finding(
        id="large-tool-result",
        message=f"Results of {listed(names, 2)} were sent again on"
        f" {counted(len(shifts), 'later call')}, which is {percent(resent.total(), prompt)} of the"
        f" prompt.{evidence.scope}",
        saving_usd=saved,
        fix="Return less: limit rows and columns, or save the result as an artifact and return a"
        " summary." + (" The saving is the cost of sending them again." if saved else ""),
    )


def _old_part(call: Call, name: str, size: int) -> int:
    """The tokens of a tool's results that an earlier prompt held too; 0 unless they are large."""
    old = size
    if new := sum(result.tokens for result in call.tool_results if result.name == name):
        # `size` was scaled to the reported prompt, and `new` is as counted.
        if call.counted and call.segments[-1].kind != "unattributed":
            new = round(new * usage_of(call).prompt / call.counted)
        old -= new
    return old if old >= LARGE_TOKENS * (1 - TOLERANCE) else 0
