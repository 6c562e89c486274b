"""Everything that an estimate takes from history."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from google.adk.evaluation.eval_case import EvalCase

from adkprof.estimate.eval_files import Suite
from adkprof.estimate.history.recordings import Recording, case_key, sort_calls
from adkprof.estimate.history.sizes import Sizes
from adkprof.estimate.script import Text
from adkprof.records.call import Call

RUNS_A_CASE = 3  # the latest; older ones show an agent that has since changed
_MOST_RECORDINGS = 12
_MOST_RESULTS = 200  # of one tool


class History:
    def __init__(
        self, calls: Iterable[Call] = (), results: Iterable[tuple[str, Mapping[str, Any]]] = ()
    ) -> None:
        """`results` are tools' real outputs, which result files hold and the store never does."""
        recordings, trusted = sort_calls(calls)
        self.sizes = Sizes(trusted)
        self.runs = list(dict.fromkeys(c.run for c in sorted(trusted, key=lambda call: call.at)))
        self._recordings: dict[str, list[Recording]] = defaultdict(list)
        for recording in recordings:
            self._recordings[case_key(recording.case)].append(recording)
        self._results: dict[str, dict[Text, None]] = defaultdict(dict)
        for tool, result in results:
            if len(self._results[tool]) < _MOST_RESULTS:
                self._results[tool][Text.of_json(result)] = None

    def recordings(self, suite: Suite, case: EvalCase, turn_limit: int | None) -> list[Recording]:
        """The finished runs of this case, as it is written today."""

        def whole(recording: Recording) -> bool:
            if case.conversation is not None:
                return len(recording.turns) == len(case.conversation)
            at_limit = turn_limit is not None and len(recording.turns) >= turn_limit
            return recording.concluded or at_limit or recording.judged

        found = [
            recording
            for recording in self._recordings.get(case_key(case.eval_id), ())
            if recording.is_of(suite.eval_set_id, suite.path) and whole(recording)
        ]
        latest = list(dict.fromkeys(recording.run for recording in found))[-RUNS_A_CASE:]
        return [recording for recording in found if recording.run in latest][-_MOST_RECORDINGS:]

    def result(self, tool: str, tokens: int, model: str) -> Text:
        """A real output of about that size if there is one: its shape decides its pasted size."""
        nearest = min(
            self._results.get(tool, ()),
            key=lambda text: abs(text.tokens(model) - tokens),
            default=None,
        )
        # Models render a result more or less tersely than JSON does.
        if nearest and tokens / 2 - 20 <= nearest.tokens(model) <= 2.5 * tokens + 20:
            return nearest
        return Text(size=tokens)
