"""Puts an audit together."""

from collections.abc import Iterator, Sequence

from adkprof.analysis.audit.evidence import ENOUGH_INVOCATIONS, Evidence, Use
from adkprof.analysis.audit.filters import agent_findings, filter_findings
from adkprof.analysis.audit.keeping import FUNCTIONS, Wanted, judge, toolset_of
from adkprof.analysis.audit.proposals import audit_toolset, proposal_findings
from adkprof.analysis.audit.savings import Pricer, combine
from adkprof.analysis.audit.weighed import WeighedAgent
from adkprof.analysis.documents.audit import Audit, AuditAgent, EvidenceSummary, Saving
from adkprof.analysis.documents.common import Finding
from adkprof.errors import did_you_mean
from adkprof.prices.book import PriceBook
from adkprof.records.run import Note
from adkprof.records.words import listed


def build_audit(
    agents: Sequence[WeighedAgent], evidence: Evidence, wanted: Wanted, book: PriceBook
) -> Audit:
    uses = [evidence.use_by(agent) for agent in agents]
    sent_anywhere = {tool.name for agent in agents for tool in agent.sent}
    toolsets, savings = [], list[Saving]()
    findings: list[Finding] = []
    for agent, use, verdicts in zip(agents, uses, judge(agents, uses, wanted), strict=True):
        pricer = Pricer(agent, use, evidence, book)
        has_functions = any(not tool.toolset for tool in agent.tools)
        for toolset in (*agent.llm.toolsets, *[FUNCTIONS] * has_functions):
            audited = audit_toolset(agent, toolset, use, verdicts, pricer)
            label = toolset.name or "the function tools"
            label += f" ({agent.node.name})" if len(agents) > 1 else ""
            toolsets.append(audited)
            findings += filter_findings(agent, toolset, label)
            findings += proposal_findings(audited, toolset, label)
        findings += agent_findings(agent, use, wanted, sent_anywhere)
        if unused := [i for i, verdict in enumerate(verdicts) if verdict.status == "unused"]:
            savings.append(pricer.dropping(unused))
    summary = _summary(evidence) if any(use.known for use in uses) else None
    first_calls = [agent.first_call for agent in agents]
    return Audit(
        agents=[_agent(agent, use) for agent, use in zip(agents, uses, strict=True)],
        evidence=summary,
        toolsets=toolsets,
        saving=combine(savings) if savings else None,
        findings=findings,
        notes=[*_notes(agents, uses, evidence, summary), *book.notes(first_calls)],
    )


def unknown_keep_tools(agents: Sequence[WeighedAgent], wanted: Wanted) -> Iterator[Note]:
    names = {tool.name for agent in agents for tool in agent.tools}
    names |= {toolset_of(a, tool).unprefixed(tool.name) for a in agents for tool in a.tools}
    names |= {tool.name for agent in agents for skill in agent.llm.skills for tool in skill.tools}
    for name in wanted.keep_tools:
        if name not in names:
            hint = did_you_mean(name, sorted(names))
            yield Note("unknown-keep-tool", f"keep_tools has {name!r}, which is no tool{hint}.")


def _agent(agent: WeighedAgent, use: Use) -> AuditAgent:
    return AuditAgent(
        name=agent.node.name,
        model=agent.llm.model,
        backend=agent.llm.backend,
        region=agent.llm.region,
        service_tier=agent.llm.service_tier,
        tools=len(agent.sent),
        tokens=sum(tool.tokens for tool in agent.sent),
        prompt_tokens=agent.first_call.context,
        calls=sum(call.count for call in use.calls if call.role == "agent"),
    )


def _summary(evidence: Evidence) -> EvidenceSummary:
    return EvidenceSummary(
        runs=list(evidence.runs),
        calls=evidence.model_calls,
        invocations=evidence.invocations,
        eval_turns=len(evidence.eval_turns),
        thin=evidence.size < ENOUGH_INVOCATIONS,
    )


def _notes(
    agents: Sequence[WeighedAgent],
    uses: Sequence[Use],
    evidence: Evidence,
    summary: EvidenceSummary | None,
) -> Iterator[Note]:
    if rough := {agent.llm.model for agent in agents if agent.first_call.approximate}:
        yield Note(
            "approximate-count",
            f"No counting rule is known for {listed(sorted(rough))}, so tools are counted as JSON"
            " with the o200k vocabulary. Expect the weights to be rough.",
        )
    if summary is None:
        return
    pairs = [(agent.node.name, use) for agent, use in zip(agents, uses, strict=True) if agent.sent]
    if summary.thin:
        yield Note(
            "thin-evidence",
            f"The evidence is thin, under {ENOUGH_INVOCATIONS} invocations, so a tool that is"
            " needed now and then may look unused. Record more, or list it in keep_tools.",
        )
    elif rare := [name for name, use in pairs if use.known and use.seen < ENOUGH_INVOCATIONS]:
        yield Note(
            "thin-evidence",
            f"The evidence is thin for {listed(rare)}: under {ENOUGH_INVOCATIONS} invocations"
            " got that far, so a tool that is needed now and then may look unused.",
        )
    if silent := [name for name, use in pairs if not use.known]:
        yield Note(
            "no-evidence",
            f"The evidence has no call by {listed(silent)}: nothing is proposed there.",
        )
    if not evidence.calls:
        yield Note(
            "expected-only",
            "Eval sets list the tools that a case must call. Real runs often call more, such as"
            " look-ups before a query: record one before you paste a filter.",
        )
