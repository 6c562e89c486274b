"""`adkprof audit`."""

import os
import shlex
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, time
from decimal import Decimal
from pathlib import Path

from adkprof.analysis.audit.build import build_audit, unknown_keep_tools
from adkprof.analysis.audit.evidence import Evidence
from adkprof.analysis.audit.keeping import Wanted
from adkprof.analysis.documents.audit import Audit, TierSaving
from adkprof.analysis.findings.ranking import ranked
from adkprof.importers.files import read_calls
from adkprof.importers.found import ForeignFile
from adkprof.jobs.audit_target import Target
from adkprof.jobs.progress import working
from adkprof.jobs.sources import Sources
from adkprof.jobs.workspace import Workspace
from adkprof.records.call_set import CallSet
from adkprof.records.run import Note
from adkprof.records.snapshot import Snapshot
from adkprof.records.words import listed
from adkprof.snapshot.weighing import weigh


def audit(
    workspace: Workspace,
    target: Target,
    *,
    usage: Sequence[str] = (),
    model: str | None = None,
    agent: str = "AGENT",
) -> Audit:
    """`agent` is how the user names their agent, for the command that the report suggests."""
    snapshot = target.snapshot
    with working("Weighing tools"):
        agents = weigh(snapshot, model, datetime.combine(workspace.day, time(), UTC))
        evidence = _evidence(workspace, target, usage)
        if not target.is_agent:
            evidence = evidence.about_servers(agents[0])
        wanted = _wanted(workspace)
        result = build_audit(agents, evidence, wanted, workspace.book.at(workspace.day))
    result.title, result.prices_on = target.title, workspace.day
    result.findings = ranked(result.findings, workspace.project.settings)
    result.notes[:0] = snapshot.notes
    if target.is_agent:
        result.notes += unknown_keep_tools(agents, wanted)
        with working("Pricing the tiers"):
            result.tiers = list(_tier_savings(workspace, snapshot, result, model))
    if result.evidence is None and any(each.tools for each in result.agents):
        if usage:
            what = f"no call by {snapshot.name}" if target.is_agent else "none of these tools"
            result.notes.append(Note("no-evidence", f"There is {what} in {listed(usage)}."))
        result.next_command = (
            f'adkprof profile {shlex.quote(agent)} "a typical request"'
            if target.is_agent
            else "adkprof audit AGENT"
        )
    return result


def _evidence(workspace: Workspace, target: Target, usage: Sequence[str]) -> Evidence:
    snapshot = target.snapshot
    root = snapshot.name if target.is_agent else None
    evals = [name for name in usage if _holds_eval_sets(name)]
    records = [name for name in usage if name not in evals or _holds_calls_too(name)]
    source = CallSet.of(())
    if records or (not usage and root and workspace.store):
        source = Sources(workspace, records, root_agent=root).load()
    # A session file knows each event's author, but not the agents above it.
    agents = {node.name for node in snapshot.agents} if target.is_agent else None
    return Evidence.of(source, agents, _expected_turns(evals))


def _holds_calls_too(name: str) -> bool:
    """An agent's folder often has both its eval sets and their results."""
    try:
        return Path(name).is_dir() and bool(read_calls([Path(name)]).calls)
    except ForeignFile:
        return False


def _holds_eval_sets(name: str) -> bool:
    path = Path(name if os.path.lexists(name) else name.rpartition(":")[0] or name)
    if not os.path.lexists(path):
        return False
    from adkprof.estimate.eval_files.forms import find_eval_sets, is_eval_set

    return any(find_eval_sets(path)) if path.is_dir() else is_eval_set(path)


def _expected_turns(specs: Sequence[str]) -> list[list[str]]:
    if not specs:
        return []
    from google.adk.evaluation.eval_case import get_all_tool_calls

    from adkprof.estimate.eval_files import read_suites

    return [
        [call.name for call in get_all_tool_calls(turn.intermediate_data) if call.name]
        for suite in read_suites(specs)
        for case in suite.cases
        for turn in case.conversation or ()
    ]


def _wanted(workspace: Workspace) -> Wanted:
    settings = workspace.project.settings
    if not settings.tiers:
        return Wanted(settings.keep_tools)
    from adkprof.estimate.eval_files import expected_tools, rubric_text
    from adkprof.jobs.estimate import tier_suites

    tiers = tier_suites(workspace)
    return Wanted(
        settings.keep_tools,
        expected={name: expected_tools(suites) for name, suites in tiers.items()},
        rubrics={name: rubric_text(suites) for name, suites in tiers.items()},
    )


def _tier_savings(
    workspace: Workspace, snapshot: Snapshot, result: Audit, model: str | None
) -> Iterator[TierSaving]:
    """Judges paste every declaration into their prompts, so an allowlist cuts their bill too."""
    if not (workspace.project.settings.tiers and result.saving):
        return
    from adkprof.estimate.what_if import WhatIf
    from adkprof.jobs.estimate import estimate_tiers

    before, after = (
        estimate_tiers(workspace, each, what_if=WhatIf(model=model), savings=False).tiers
        for each in (snapshot, _filtered(snapshot, result))
    )
    for old, new in zip(before, after, strict=True):
        judges = (
            tier.likely.roles["judge"].cost_usd if "judge" in tier.likely.roles else Decimal(0)
            for tier in (old, new)
        )
        yield TierSaving(
            name=old.name,
            likely_usd=old.likely_usd,
            saving_usd=_less(old.likely_usd, new.likely_usd),
            judge_saving_usd=_less(*judges),
            monthly_saving_usd=_less(old.monthly_usd, new.monthly_usd),
        )


def _filtered(snapshot: Snapshot, result: Audit) -> Snapshot:
    """Per agent, since one may use a tool that another does not."""
    unused = {
        (toolset.agent, tool.name)
        for toolset in result.toolsets
        for tool in toolset.tools
        if tool.status == "unused"
    }
    nodes = []
    for node in snapshot.agents:
        if node.llm:
            tools = tuple(tool for tool in node.llm.tools if (node.name, tool.name) not in unused)
            node = node.model_copy(update={"llm": node.llm.model_copy(update={"tools": tools})})
        nodes.append(node)
    return snapshot.model_copy(update={"agents": tuple(nodes)})


def _less(old: Decimal | None, new: Decimal | None) -> Decimal | None:
    return None if old is None or new is None else old - new
