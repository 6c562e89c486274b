"""What each kind of file cannot hold, said of the calls that are known only from it."""

from collections.abc import Iterator, Sequence

from adkprof.records.call import Call
from adkprof.records.run import Note
from adkprof.records.words import counted, listed

SPANS_UNATTRIBUTED = Note(
    "spans-without-content",
    "These spans do not hold their requests, so those prompts are unattributed. To split them,"
    " add ProfilerPlugin to the app, which exports no content, or set"
    " OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY, which does.",
)
SPANS_INCOMPLETE = Note(
    "spans-incomplete",
    "ADK's spans leave out judges, simulated users, compaction, cache storage and whatever was"
    " sampled out. ProfilerPlugin or `adkprof run` records those too.",
)


def of_results(calls: Sequence[Call]) -> Iterator[Note]:
    if not calls:
        return
    yield Note(
        "eval-result-incomplete",
        "An eval result leaves out judges, the simulated user, AgentTool children and cache"
        " storage, and judges are often most of the bill. `adkprof run -- adk eval …` records"
        " them all.",
    )
    if cases := {call.eval.case: None for call in calls if call.eval and call.eval.aborted}:
        yield Note(
            "eval-case-aborted",
            f"{counted(len(cases), 'case')} broke off ({listed(cases)})."
            " The calls made until then are counted.",
        )


def of_sessions(calls: Sequence[Call]) -> Iterator[Note]:
    if calls:
        yield Note(
            "session-incomplete",
            "A session leaves out AgentTool children, judges and cache storage. It holds no"
            " instruction or tool schema, so those are unattributed. `adkprof run -- COMMAND`"
            " records them all.",
        )


def of_spans(calls: Sequence[Call]) -> Iterator[Note]:
    if calls:
        yield SPANS_INCOMPLETE
    if any(map(is_unattributed, calls)):
        yield SPANS_UNATTRIBUTED


def thinking_in_doubt(calls: Sequence[Call]) -> Iterator[Note]:
    if tokens := sum(call.usage.thinking for call in calls if call.usage):
        output = sum(call.usage.output for call in calls if call.usage)
        yield Note(
            "thinking-may-count-twice",
            f"These spans do not show whether {listed({call.model: None for call in calls})} ran"
            f" through LiteLlm, where ADK counts thinking twice. So their output is {output:,}"
            f" tokens or {output - tokens:,}, and the cost shown is the higher. A provider prefix"
            " in the model's name settles it, as does ProfilerPlugin.",
        )


def is_unattributed(call: Call) -> bool:
    return call.counted is None and bool(call.segments)


def of_turns(turns: Sequence[Call]) -> Iterator[Note]:
    if not turns:
        return
    total = sum(turn.usage.total for turn in turns if turn.usage)
    tokens = (
        f"one token total a turn ({total:,} in all, input and output together, shown as an"
        " unattributed prompt)"
        if total
        else "no token counts"
    )
    yield Note(
        "csv-totals-only",
        f"AgentEvaluator's CSV holds tool calls and {tokens}. It names no model, so nothing is"
        " priced, and leaves out judges, the simulated user, AgentTool children and cases that"
        " broke off. `adkprof run -- pytest …` records them all.",
    )


def lost_spans(number: int) -> Iterator[Note]:
    if number:
        yield Note(
            "spans-missing",
            f"This export lacks {counted(number, 'call')} that the same processes made in the same"
            " time: sampled out, dropped, or left out by the query. They are not in this total.",
        )


def passed_over(names: Sequence[str]) -> Iterator[Note]:
    if names:
        yield Note(
            "files-passed-over",
            f"No calls were read from {counted(len(names), 'file')} of another kind:"
            f" {listed(names)}.",
        )
