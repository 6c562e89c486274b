"""Turns a finished run of a case into a conversation for today's agents."""

from collections import defaultdict, deque
from collections.abc import Sequence
from math import ceil

from adkprof.estimate.agent.expectations import Expectation, ExpectedCall
from adkprof.estimate.agent.planning import Planner
from adkprof.estimate.cast import Actor, Cast
from adkprof.estimate.history.knowledge import History
from adkprof.estimate.history.recordings import Recording
from adkprof.estimate.history.sizes import Sizes
from adkprof.estimate.metrics import HALLUCINATIONS
from adkprof.estimate.priors import ANSWER, TOOL_CALL, USER_MESSAGE, Level
from adkprof.estimate.script import NOTHING, Step, Text, ToolUse, Turn
from adkprof.records.call import Call
from adkprof.records.prompt import tool_of
from adkprof.records.usage import Usage

_UNSEEN_RESULT = 8  # tokens; a transfer's result, which no later prompt shows as one
_MISCOUNT_SHARE, _MISCOUNT = 1.1, 10  # two counts of one question may differ by this much
_RECORDED_HELPER = -1  # a thread number that the planner never gives


def replay(
    recording: Recording, expectations: Sequence[Expectation], cast: Cast, history: History
) -> list[Turn] | None:
    """None when an agent that took part is gone. A simulated case has one expectation."""
    planner = Planner(cast, history.sizes, Level.LIKELY, cast.snapshot.root, exact=False)
    turns = []
    for number, calls in enumerate(recording.turns):
        own = [call for call in calls if call.role == "agent"]
        actors = [actor for call in own if (actor := _actor(cast, call))]
        if len(actors) < len(own):
            return None
        known = number < len(expectations)
        expectation = expectations[number] if known else Expectation(_user_message(own))
        steps = _steps(own, actors, expectation, cast, history)
        turns.append(
            Turn(
                user=expectation.user,
                steps=_with_unseen_helpers(steps, cast, planner),
                expected=expectation.invocation,
                user_before=_shorter_before(expectation.user, own[0], cast.model),
                others=[call for call in calls if call.role != "agent"],
            )
        )
    _add_asides(turns, expectations, recording)
    return turns


def _actor(cast: Cast, call: Call) -> Actor | None:
    if not (actor := cast.find(call.agent_path)) or not actor.llm.skills:
        return actor
    sent = {tool.name for tool in call.tools}
    loaded = (s.name for s in actor.llm.skills if any(tool.name in sent for tool in s.tools))
    return actor.having_loaded(frozenset(loaded))


def _user_message(calls: Sequence[Call]) -> Text:
    said = [s.tokens for call in calls[:1] for s in call.segments if s.kind == "user"]
    return Text(size=sum(said) or USER_MESSAGE.likely)


def _shorter_before(question: Text, first: Call, model: str) -> Text | None:
    """The question cut to its recorded size, if it has since grown."""
    known = sum(s.tokens for s in first.segments if s.kind != "unattributed")
    said = sum(s.tokens for s in first.segments if s.kind == "user")
    if not (question.flat and said and first.counted):
        return None
    was, now = said * first.counted / known, question.tokens(model)
    if now <= was * _MISCOUNT_SHARE + _MISCOUNT:
        return None
    return Text(question.flat[: ceil(len(question.flat) * was / now)])


def _steps(
    calls: list[Call], actors: list[Actor], expectation: Expectation, cast: Cast, history: History
) -> list[Step]:
    results: dict[tuple[str, str], deque[int]] = defaultdict(deque)
    for call in calls:
        for result in call.tool_results:
            results[call.agent, tool_of(result.name)].append(result.tokens)
    expected: dict[str, deque[ExpectedCall]] = defaultdict(deque)
    for each in expectation.calls or ():
        expected[each.name].append(each)
    steps = []
    for number, (call, actor) in enumerate(zip(calls, actors, strict=True)):
        names = [tool.name for tool in call.tool_calls for _ in range(tool.times)]
        usage = call.usage or _assumed_usage(history.sizes, actor, len(names))
        uses = []
        for name in names:
            sizes = results[call.agent, name]
            size = sizes.popleft() if sizes else _growth(call, calls[number + 1 :]) // len(names)
            listed = expected[name].popleft().written if expected[name] else None
            arguments = listed or Text(size=usage.output // len(names))
            uses.append(ToolUse(name, arguments, history.contents.result(name, size, cast.model)))
        steps.append(
            Step(
                actor=actor,
                thread=_RECORDED_HELPER if cast.is_helper(actor.node) else 0,
                says=NOTHING if names else Text(size=usage.output),
                uses=tuple(uses),
                output=usage.output,
                thinking=usage.thinking,
                recorded=call if call.usage else None,
            )
        )
    return steps


def _assumed_usage(sizes: Sizes, actor: Actor, tool_calls: int) -> Usage:
    name = actor.node.name
    asking = tool_calls * sizes.of("call", name, TOOL_CALL).likely
    output = asking or sizes.of("answer", name, ANSWER).likely
    return Usage(output=output, thinking=sizes.thinking(actor).likely)


def _growth(call: Call, later: Sequence[Call]) -> int:
    """What the results must have weighed, where the source holds only token totals."""
    following = next((each for each in later if each.agent_path == call.agent_path), None)
    if not (following and following.usage and call.usage) or following.counted:
        return _UNSEEN_RESULT
    return max(following.usage.prompt - call.usage.prompt - call.usage.output, _UNSEEN_RESULT)


def _with_unseen_helpers(steps: list[Step], cast: Cast, planner: Planner) -> list[Step]:
    """A result file shows that an AgentTool was used, but none of its calls."""
    if any(step.thread for step in steps):
        return steps
    whole = []
    for step in steps:
        whole.append(step)
        for use in step.uses:
            if helper := cast.helper(step.actor.node, use.name):
                whole += planner.helper_steps(helper)
    return whole


def _add_asides(turns: list[Turn], expected: Sequence[Expectation], recording: Recording) -> None:
    """Usage does not show words said beside a tool call, but the judge's calls for them do."""
    steps = [step for turn in turns for step in turn.in_session]
    answers = sum(not step.uses for step in steps)
    if judged := recording.graders.get(HALLUCINATIONS):
        asides = len(judged) // 2 - answers
    else:
        asides = sum(len(each.asides) for each in expected) - (answers - len(turns))
    for step in [step for step in steps if step.uses][: max(asides, 0)]:
        step.says = Text(size=max(step.output // 2, 1))
