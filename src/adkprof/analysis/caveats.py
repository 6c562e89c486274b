"""What a reader must know before trusting a report's numbers."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from adkprof.records.call import Call
from adkprof.records.run import Note
from adkprof.records.words import counted, listed
from adkprof.tokens.reconcile import TOLERANCE


def caveats(calls: Sequence[Call]) -> Iterator[Note]:
    def tally(test: Callable[[Call], object], label: Callable[[Call], str]) -> Counter[str]:
        found = Counter[str]()
        for call in calls:
            if call.count and test(call):
                found[label(call)] += call.count
        return found

    def model(call: Call) -> str:
        return call.model or "an unknown model"

    if hosted := tally(
        lambda c: c.basis == "hosted", lambda c: c.eval.metric if c.eval else c.model
    ):
        yield Note(
            "hosted-metric",
            f"Vertex ran {listed(hosted)} in {counted(hosted.total(), 'request')}. It bills the"
            " judge calls behind them but reports no usage, so they are not in this total.",
        )
    if silent := tally(
        lambda c: c.outcome == "answered" and c.usage is None and c.basis != "hosted", model
    ):
        yield Note(
            "unknown-usage",
            f"Usage is unknown for {counted(silent.total(), 'call')} to {listed(silent)}:"
            " no token counts were reported. That cost is not in this total.",
        )
    if cut := tally(lambda c: c.outcome == "cut_short", lambda c: c.error or "cancelled"):
        yield Note(
            "cut-short",
            f"{counted(cut.total(), 'call')} ended early ({listed(cut)}). The provider may bill"
            " more than it had reported by then.",
        )
    if rejected := tally(lambda c: not c.billed, lambda c: c.error or "no cause given"):
        yield Note(
            "rejected",
            f"{counted(rejected.total(), 'request')} failed ({listed(rejected)})."
            " Failed requests are not billed, and not counted here.",
        )
    if guessed := tally(lambda c: c.approximate and c.usage, model):
        yield Note(
            "approximate-count",
            f"No counting rule is known for {listed(guessed)}, so its prompt is counted as JSON"
            " with the o200k vocabulary. Expect the parts to be rough.",
        )
    if over := tally(_counted_too_high, model):
        yield Note(
            "count-too-high",
            f"On {counted(over.total(), 'call')} to {listed(over)} the offline count was more than"
            f" {TOLERANCE:.0%} above the reported prompt. The parts were scaled down to fit:"
            " the totals hold, the split is rough.",
        )


def count_error(calls: Sequence[Call]) -> float | None:
    """The offline counts' distance from the reported prompts, as a share of those prompts."""
    pairs = [pair for call in calls if (pair := _counted_and_reported(call))]
    reported = sum(size for _, size in pairs)
    return sum(abs(count - size) for count, size in pairs) / reported if reported else None


def _counted_and_reported(call: Call) -> tuple[int, int] | None:
    if call.basis != "reported" or call.counted is None or not (call.usage and call.usage.prompt):
        return None
    # Media is taken as reported, so there our guess at it says nothing about the split.
    return None if call.usage.media else (call.counted, call.usage.prompt)


def _counted_too_high(call: Call) -> bool:
    pair = _counted_and_reported(call)
    return pair is not None and pair[0] > pair[1] * (1 + TOLERANCE)
