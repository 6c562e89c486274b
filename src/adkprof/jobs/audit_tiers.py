"""What the settings' tiers need of an audit's tools, and what its proposals save on each."""

from collections.abc import Iterator
from decimal import Decimal

from adkprof.analysis.audit.keeping import Wanted
from adkprof.analysis.documents.audit import Audit, TierSaving
from adkprof.jobs.workspace import Workspace
from adkprof.records.snapshot import Snapshot


def wanted_tools(workspace: Workspace) -> Wanted:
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


def tier_savings(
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
