"""The largest savings, each found by estimating the tiers again with one thing changed."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import NamedTuple

from adkprof.analysis.documents.common import Finding
from adkprof.estimate.cast import Cast
from adkprof.estimate.eval_files import Suite, expected_tools, rubric_text
from adkprof.estimate.forecast import Forecast
from adkprof.estimate.stage import Stage
from adkprof.estimate.what_if import WhatIf, changed_snapshot
from adkprof.records.cost import ZERO
from adkprof.records.words import counted, dollars, listed

_ENOUGH_TURNS = 5


class _Change(NamedTuple):
    tier: str
    before: Decimal
    after: Decimal


def savings(
    forecasts: Sequence[Forecast], suites: Sequence[Suite], keep: Collection[str], audit: str
) -> Iterator[Finding]:
    """`suites` and `keep` show which tools are needed; `audit` is the command that checks that."""
    if forecasts:
        yield from _fewer_samples(forecasts)
        yield from _turn_cap(forecasts)
        yield from _allowlist(forecasts, suites, keep, audit)


def _fewer_samples(forecasts: Sequence[Forecast]) -> Iterator[Finding]:
    """Samples are identical requests, so this one is a proportion."""
    judges = [judge for each in forecasts for panel in each.panels for judge in panel.judges]
    now = max((judge.samples for judge in judges), default=1)
    fewer = 3 if now > 3 else 1  # an odd number, since samples vote
    changes = []
    for forecast in forecasts:
        saved = sum(
            (
                case.judges_usd(judge.grader.name) * (judge.samples - fewer) / judge.samples
                for case in forecast.cases
                for judge in case.panel.judges
                if judge.samples > fewer
            ),
            ZERO,
        )
        changes.append(
            _Change(forecast.plan.name, forecast.likely_usd, forecast.likely_usd - saved)
        )
    if saved := _saved(changes):
        yield Finding(
            id="fewer-samples",
            message=f"Judging with {counted(fewer, 'sample')} instead of {now} takes"
            f" {_told(changes)}.",
            saving_usd=saved,
            fix=f'Set "num_samples": {fewer} under "judge_model_options".',
        )


def _turn_cap(forecasts: Sequence[Forecast]) -> Iterator[Finding]:
    for before in forecasts:
        limits = [panel.simulator.turn_limit for panel in before.panels if panel.suite.simulated]
        if not any(limit is None or limit > _ENOUGH_TURNS for limit in limits):
            continue
        what_if = replace(before.stage.what_if, most_turns=_ENOUGH_TURNS)
        after = Forecast(replace(before.stage, what_if=what_if), before.plan)
        if not after.ceiling_usd:
            continue
        was = "unlimited" if before.ceiling_usd is None else dollars(before.ceiling_usd)
        saved = _saved(changes := [_change(before, after)])
        likely = f"{_told(changes)}, and its" if saved else f"{before.plan.name}'s"
        yield Finding(
            id="turn-cap",
            message=f"A limit of {_ENOUGH_TURNS} turns takes {likely} ceiling from {was} to"
            f" {dollars(after.ceiling_usd)}.",
            saving_usd=saved,
            fix=f'Set "max_allowed_invocations": {_ENOUGH_TURNS} under "user_simulator_config".',
        )


def _allowlist(
    forecasts: Sequence[Forecast], suites: Sequence[Suite], keep: Collection[str], audit: str
) -> Iterator[Finding]:
    stage = forecasts[0].stage
    if stage.what_if.keep_tools is not None or not (unused := _unused(stage, suites, keep)):
        return
    cast = Cast(changed_snapshot(stage.cast.snapshot, WhatIf(drop_tools=frozenset(unused))))
    pairs = [(each, Forecast(replace(stage, cast=cast), each.plan)) for each in forecasts]
    changes = [_change(*pair) for pair in pairs]
    if not (saved := _saved(changes)):
        return
    by_judges = sum((before.judges_usd - after.judges_usd for before, after in pairs), ZERO)
    judges = (
        f" Judges, who are sent them too, make {dollars(by_judges)} of that." if by_judges else ""
    )
    yield Finding(
        id="unused-tools",
        message=f"Holding back {counted(len(unused), 'tool')} that no case expects"
        f" ({listed(unused, 3)}) takes {_told(changes)}.{judges}",
        saving_usd=saved,
        fix="Give the toolset a tool_filter.",
        command=audit,
    )


def _unused(stage: Stage, suites: Sequence[Suite], keep: Collection[str]) -> list[str]:
    """Heaviest first. A toolset of which nothing is known to be used gives no evidence."""
    used = expected_tools(suites).keys() | stage.history.tools_called
    actors = stage.cast.actors.values()
    prose = "\n".join([rubric_text(suites), *(actor.llm.instruction for actor in actors)])
    needed = used | set(keep) | set(re.findall(r"[\w-]+", prose))
    weights: dict[str, int] = {}
    for actor in actors:
        tokens = {tool.name: tool.tokens for tool in actor.count.tools}
        for toolset in actor.llm.toolsets:
            names = [tool.name for tool in actor.llm.tools if tool.toolset == toolset.name]
            if toolset.server and not used.isdisjoint(names):
                unused = (n for n in names if needed.isdisjoint({n, toolset.unprefixed(n)}))
                weights.update({name: tokens.get(name, 0) for name in unused})
    return sorted(weights, key=lambda name: -weights[name])


def _change(before: Forecast, after: Forecast) -> _Change:
    return _Change(before.plan.name, before.likely_usd, after.likely_usd)


def _saved(changes: Sequence[_Change]) -> Decimal:
    return max(sum((change.before - change.after for change in changes), ZERO), ZERO)


def _told(changes: Sequence[_Change]) -> str:
    return listed(
        f"{tier} from {dollars(before)} to {dollars(after)}"
        for tier, before, after in changes
        if before != after
    )
