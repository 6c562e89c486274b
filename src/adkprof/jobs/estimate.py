"""`adkprof estimate`."""

import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from adkprof.analysis.documents.common import Finding
from adkprof.analysis.documents.estimate import Estimate
from adkprof.analysis.findings.ranking import ranked
from adkprof.errors import AdkprofError
from adkprof.estimate.assumptions import assumptions
from adkprof.estimate.cast import Cast
from adkprof.estimate.cautions import cautions, model_cautions
from adkprof.estimate.eval_files import Suite
from adkprof.estimate.forecast import Forecast
from adkprof.estimate.savings import savings as find_savings
from adkprof.estimate.script import initial_state
from adkprof.estimate.settings_block import settings_block
from adkprof.estimate.stage import Stage
from adkprof.estimate.tiers import TierPlan
from adkprof.estimate.what_if import WhatIf, changed_snapshot
from adkprof.jobs.estimate_history import load_history
from adkprof.jobs.estimate_tiers import Choice, plan_tiers, settings_tiers
from adkprof.jobs.progress import tracked, working
from adkprof.jobs.snapshot import obtain_snapshot
from adkprof.jobs.workspace import Workspace
from adkprof.records.snapshot import Snapshot

_UNCHANGED = WhatIf()


def estimate(
    workspace: Workspace,
    agent: str | None,
    choice: Choice,
    *,
    what_if: WhatIf = _UNCHANGED,
    history: Sequence[str] | None = None,
    state: Mapping[str, Any] | None = None,
) -> Estimate:
    project = workspace.project
    target = project.agent(agent)
    # The eval files come first, so that a mistake in them costs no wait for the agent.
    with working("Reading the evals"):
        plans = plan_tiers(project, target, choice)
    snapshot = obtain_snapshot(target, state=state)
    chosen = [plan for plan in plans if not choice.tiers or plan.name in choice.tiers]
    known = [suite for plan in plans for suite in plan.suites]
    if choice.tiers or choice.evals:
        # A tool that another tier needs is no saving. That tier's faults are for its own estimate.
        for name in project.settings.tiers:
            with suppress(AdkprofError):
                known += settings_tiers(project, Choice(tiers=[name]), target)[0].suites
    result = estimate_plans(
        workspace, snapshot, chosen, what_if=what_if, history=history, agent=agent, known=known
    )
    if not project.settings.tiers:
        result.settings = settings_block(chosen, project, target)
    return result


def tier_suites(workspace: Workspace) -> dict[str, list[Suite]]:
    """The eval sets of the settings' tiers."""
    return {plan.name: list(plan.suites) for plan in settings_tiers(workspace.project, Choice())}


def estimate_tiers(
    workspace: Workspace,
    snapshot: Snapshot,
    *,
    tiers: Sequence[str] = (),
    what_if: WhatIf = _UNCHANGED,
    history: Sequence[str] | None = None,
    savings: bool = True,
) -> Estimate:
    """The settings' tiers. `history` names runs and files; None is this agent's stored runs."""
    plans = settings_tiers(workspace.project, Choice(tiers=tuple(tiers)))
    chosen = [plan for plan in plans if not tiers or plan.name in tiers]
    return estimate_plans(
        workspace, snapshot, chosen, what_if=what_if, history=history, savings=savings
    )


def estimate_plans(
    workspace: Workspace,
    snapshot: Snapshot,
    plans: Sequence[TierPlan],
    *,
    what_if: WhatIf = _UNCHANGED,
    history: Sequence[str] | None = None,
    savings: bool = True,
    agent: str | None = None,
    known: Sequence[Suite] = (),
) -> Estimate:
    """`agent` is how the user names it. `known` are other suites whose tools must be kept."""
    settings, book = workspace.project.settings, workspace.book.at(workspace.day)
    suites = [suite for plan in plans for suite in plan.suites]
    with working("Reading history"):
        learned, history_notes = load_history(workspace, snapshot, history if plans else ())
    stage = Stage(
        Cast(changed_snapshot(snapshot, what_if)),
        learned,
        book,
        workspace.start_of_day,
        what_if,
    )
    forecasts, tiers = [], []
    findings: list[Finding] = []
    for plan in tracked(plans, "Estimating", len(plans)):
        forecasts.append(forecast := Forecast(stage, plan))
        tiers.append(tier := forecast.document())
        tier.assumptions = assumptions(forecast, tier)
        findings += cautions(forecast, tier)
    findings += model_cautions(tiers, book, workspace.day)
    if savings:
        audit = shlex.join(["adkprof", "audit", agent or workspace.project.own_agent() or "AGENT"])
        if not settings.tiers:
            paths = dict.fromkeys(str(suite.path) for suite in suites)
            audit += "".join(f" --usage {shlex.quote(path)}" for path in paths)
        with working("Looking for savings"):
            findings[:0] = find_savings(forecasts, [*suites, *known], settings.keep_tools, audit)
    notes = [
        *(n for n in snapshot.notes if n.id != "missing-state" or _lacks_state(snapshot, suites)),
        *(note for suite in suites for note in suite.notes),
        *history_notes,
        *(note for tier in tiers for note in tier.likely.notes),
    ]
    named = [plan.name for plan in plans if plan.name in settings.tiers and plan.suites]
    return Estimate(
        title=snapshot.name,
        prices_on=workspace.day,
        notes=list(dict.fromkeys(notes)),
        what_if=what_if.described(),
        tiers=tiers,
        findings=ranked({(each.id, each.message): each for each in findings}.values(), settings),
        next_command=f"adkprof run --tier {shlex.quote(named[0])} -- YOUR_EVAL_COMMAND"
        if named
        else "",
    )


def _lacks_state(snapshot: Snapshot, suites: Sequence[Suite]) -> bool:
    """Whether an instruction pastes in state that no agent writes and some case does not give."""
    llms = [llm for _, llm in snapshot.llm_agents()]
    needed = {key for llm in llms for key in llm.missing_state} - {llm.output_key for llm in llms}
    return any(needed - initial_state(case).keys() for suite in suites for case in suite.cases)
