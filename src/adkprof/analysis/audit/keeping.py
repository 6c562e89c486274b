"""Decides, tool by tool, what is used, what is kept anyway, and what can go."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from adkprof.analysis.audit.evidence import Use
from adkprof.analysis.audit.weighed import WeighedAgent, WeighedTool
from adkprof.analysis.documents.audit import Status
from adkprof.analysis.findings.evidence import ADK_TOOLS
from adkprof.records.snapshot import Toolset


@dataclass(frozen=True)
class Wanted:
    """What the project's settings and tiers name."""

    keep_tools: Collection[str] = ()
    expected: Mapping[str, Collection[str]] = field(default_factory=dict)  # per tier
    rubrics: Mapping[str, str] = field(default_factory=dict)  # per tier

    def names(self, tool: str, unprefixed: str) -> str:
        """Who asks for this tool by name; empty if nobody does."""
        if tool in self.keep_tools or unprefixed in self.keep_tools:
            return "keep_tools"
        return next((f"{tier} evals" for tier, tools in self.expected.items() if tool in tools), "")


class Verdict(NamedTuple):
    status: Status
    reason: str = ""


def judge(
    agents: Sequence[WeighedAgent], uses: Sequence[Use], wanted: Wanted
) -> list[list[Verdict]]:
    """One verdict for each tool of each agent."""
    verdicts = [_verdicts(agent, use, wanted) for agent, use in zip(agents, uses, strict=True)]
    # Agents that hold the same toolset object share one filter, so it must serve them all.
    needed_by: dict[tuple[str, str], str] = {}
    for agent, own in zip(agents, verdicts, strict=True):
        for tool, verdict in zip(agent.tools, own, strict=True):
            if verdict.status != "unused" and tool.sent:
                needed_by.setdefault((toolset_of(agent, tool).id, tool.name), agent.node.name)
    for agent, own in zip(agents, verdicts, strict=True):
        for i, tool in enumerate(agent.tools):
            shared = toolset_of(agent, tool).id
            if shared and own[i].status == "unused" and (shared, tool.name) in needed_by:
                own[i] = Verdict("kept", f"shared with {needed_by[shared, tool.name]}")
    return verdicts


FUNCTIONS = Toolset(name="", type="functions", obeys_filter=False)


def toolset_of(agent: WeighedAgent, tool: WeighedTool) -> Toolset:
    return next((each for each in agent.llm.toolsets if each.name == tool.toolset), FUNCTIONS)


def _verdicts(agent: WeighedAgent, use: Use, wanted: Wanted) -> list[Verdict]:
    llm = agent.llm
    texts = {"instruction": "\n".join([llm.instruction, *_strings(llm.context)])}
    for skill in llm.skills:
        words = [skill.description, skill.references, *_strings(skill.loaded)]
        texts[f"skill {skill.name}"] = "\n".join(words)
    texts |= {f"{tier} rubrics": text for tier, text in wanted.rubrics.items()}
    forced = list(_strings(llm.tool_config))

    def verdict(tool: WeighedTool) -> Verdict:
        toolset = toolset_of(agent, tool)
        names = tool.name, toolset.unprefixed(tool.name)
        if not tool.sent:
            return Verdict("held_back")
        if use.called[tool.name]:
            return Verdict("used")
        if names[1] in ADK_TOOLS or toolset.type == "SkillToolset":
            return Verdict("kept", "part of ADK")
        naming = (where for where, text in texts.items() if any(_says(text, n) for n in names))
        if reason := wanted.names(*names) or next(naming, ""):
            return Verdict("kept", reason)
        if tool.name in forced:
            return Verdict("kept", "tool_config")
        if not use.known:
            return Verdict("unknown")
        if use.offered is not None and tool.name not in use.offered:
            return Verdict("kept", "new since the runs")
        return Verdict("unused")

    return [verdict(tool) for tool in agent.tools]


def _says(text: str, name: str) -> bool:
    return name in text and bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text))


def _strings(value: Any) -> Iterator[str]:
    waiting = [value]
    while waiting:
        if isinstance(item := waiting.pop(), str):
            yield item
        elif isinstance(item, dict | list | tuple):
            waiting += item.values() if isinstance(item, dict) else item
