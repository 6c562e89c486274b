"""One toolset's table, its proposed filter, and the findings that say what to change."""

from collections.abc import Iterator, Sequence

from adkprof.analysis.audit.evidence import Use
from adkprof.analysis.audit.filters import unknown_names
from adkprof.analysis.audit.keeping import Verdict
from adkprof.analysis.audit.pasting import to_paste
from adkprof.analysis.audit.savings import Pricer
from adkprof.analysis.audit.weighed import WeighedAgent, WeighedTool
from adkprof.analysis.documents.audit import AuditTool, AuditToolset
from adkprof.analysis.documents.common import Finding
from adkprof.records.snapshot import Json, Toolset
from adkprof.records.words import counted, listed, percent

_HEAVY_SCHEMAS_SHARE = 0.1
_HEAVY_SCHEMAS_TOKENS = 100


def audit_toolset(
    agent: WeighedAgent, toolset: Toolset, use: Use, verdicts: Sequence[Verdict], pricer: Pricer
) -> AuditToolset:
    own = {i: tool for i, tool in enumerate(agent.tools) if tool.toolset == toolset.name}
    sent = [i for i in own if own[i].sent]
    held = [i for i in own if not own[i].sent]
    unused = [i for i in sent if verdicts[i].status == "unused"]
    staying = [toolset.unprefixed(own[i].name) for i in sent if i not in unused]
    proposing = use.known and toolset.obeys_filter and toolset.type != "SkillToolset"
    proposal = sorted(set(staying)) if proposing and staying else None
    paste, language = to_paste(proposal, toolset.written_in) if proposal and unused else ("", "")
    with_schema = [i for i in sent if own[i].output_schema_tokens] if toolset.server else []
    hints = (
        {str(t.get("name")): t.get("annotations") for t in toolset.server.tools}
        if toolset.server
        else {}
    )
    whole = sum(tool.tokens for tool in agent.sent)
    rows = [
        _row(tool, verdicts[i], use, hints.get(toolset.unprefixed(tool.name)), whole)
        for i, tool in own.items()
    ]
    return AuditToolset(
        name=toolset.name or "functions",
        agent=agent.node.name,
        type=toolset.type,
        prefix=toolset.prefix,
        tokens=sum(own[i].tokens for i in sent),
        cost=pricer.dropping(sent),
        held_back=pricer.holding_back(held) if held else None,
        current_filter=None if toolset.filter_type in ("", "predicate") else list(toolset.filter),
        unknown_in_filter=unknown_names(agent, toolset),
        tool_filter=proposal,
        remove=bool(toolset.name and unused and not staying),
        paste=paste,
        paste_language=language,
        saving=pricer.dropping(unused) if unused else None,
        output_schema_saving=pricer.dropping_output_schemas(with_schema) if with_schema else None,
        tools=sorted(rows, key=lambda row: (not row.sent, -row.tokens, row.name)),
    )


def proposal_findings(audited: AuditToolset, toolset: Toolset, label: str) -> Iterator[Finding]:
    unused = [tool.name for tool in audited.tools if tool.status == "unused"]
    if (saving := audited.saving) and audited.remove:
        yield Finding(
            id="unused-toolset",
            message=f"No tool of {label} was used. It weighs {saving.tokens:,} tokens a call.",
            fix="Remove the toolset. Do not empty its filter: in ADK that exposes every tool.",
            saving_usd=saving.recorded_usd,
        )
    elif saving:
        fix = "Paste the proposed filter" if audited.paste else "Take them out of the agent's tools"
        if audited.paste and toolset.filter_type == "predicate":
            fix += ", in place of its predicate"
        yield Finding(
            id="unused-tools",
            message=f"Never called in {label}: {listed(unused, 3)}, {saving.tokens:,} tokens a"
            " call.",
            fix=f"{fix}.",
            saving_usd=saving.recorded_usd,
        )
    schemas = audited.output_schema_saving
    staying = sum(t.output_schema_tokens for t in audited.tools if t.sent and t.status != "unused")
    if (
        schemas
        and staying
        and schemas.tokens >= max(_HEAVY_SCHEMAS_TOKENS, _HEAVY_SCHEMAS_SHARE * audited.tokens)
    ):
        rest = f", {staying:,} of them on the tools that stay" if staying < schemas.tokens else ""
        upgrade = "" if toolset.has_output_schema_switch else " It needs a newer google-adk."
        yield Finding(
            id="output-schemas",
            message=f"Output schemas are {percent(schemas.tokens, audited.tokens)} of {label}:"
            f" {counted(schemas.tokens, 'token')} a call{rest}.",
            fix=f"Set include_output_schema=False on the McpToolset.{upgrade}",
            saving_usd=schemas.recorded_usd,
        )


def _row(
    tool: WeighedTool, verdict: Verdict, use: Use, hints: Json | None, whole: int
) -> AuditTool:
    hints = hints if isinstance(hints, dict) else {}
    read_only, destructive = (
        mark if isinstance(mark := hints.get(key), bool) else None
        for key in ("readOnlyHint", "destructiveHint")
    )
    description = min(tool.description_tokens, tool.tokens - tool.output_schema_tokens)
    return AuditTool(
        name=tool.name,
        sent=tool.sent,
        tokens=tool.tokens,
        description_tokens=description,
        input_schema_tokens=tool.tokens - tool.output_schema_tokens - description,
        output_schema_tokens=tool.output_schema_tokens,
        share=tool.tokens / whole if tool.sent and whole else 0,
        calls=use.called[tool.name],
        invocations=use.invocations[tool.name],
        read_only=read_only,
        # MCP gives the mark no meaning on a read-only tool.
        destructive=False if read_only else destructive,
        status=verdict.status,
        reason=verdict.reason,
    )
