"""Allowlists that do not do what their author meant. ADK reports none of these."""

from collections import Counter
from collections.abc import Collection, Iterator

from adkprof.analysis.audit.evidence import Use
from adkprof.analysis.audit.keeping import Wanted, toolset_of
from adkprof.analysis.audit.weighed import WeighedAgent
from adkprof.analysis.documents.common import Finding
from adkprof.analysis.findings.too_many_tools import MOST_TOOLS
from adkprof.errors import did_you_mean
from adkprof.records.snapshot import Toolset
from adkprof.records.words import counted, listed


def unknown_names(agent: WeighedAgent, toolset: Toolset) -> list[str]:
    if not toolset.obeys_filter or toolset.type == "SkillToolset":  # whose tools come and go
        return []
    offered = _offered(agent, toolset)
    return [name for name in (*toolset.filter, *toolset.excluded) if name not in offered]


def filter_findings(agent: WeighedAgent, toolset: Toolset, label: str) -> Iterator[Finding]:
    offered = _offered(agent, toolset)
    setting = "tool_filter" if toolset.written_in != "includeTools" else "includeTools"
    if toolset.filter_type not in ("", "predicate") and not any(toolset.filter):
        exposed = sum(tool.toolset == toolset.name for tool in agent.sent)
        effect = f"exposes all {counted(exposed, 'tool')}" if exposed else "exposes no tool"
        yield Finding(
            id="filter-empty",
            message=f"The {setting} of {label} is empty, which {effect}.",
            fix="Name the tools to keep, or remove the toolset.",
        )
    elif toolset.filter_type not in ("", "predicate", "list") and not any(
        tool.toolset == toolset.name and toolset.unprefixed(tool.name) in toolset.filter
        for tool in agent.sent
    ):
        yield Finding(
            id="filter-not-a-list",
            message=f"The tool_filter of {label} is a {toolset.filter_type}, so ADK exposes none"
            " of its tools.",
            fix="Make it a list.",
        )
    for name in unknown_names(agent, toolset):
        if not name:
            continue
        where = "excludeTools" if name in toolset.excluded else setting
        if (plain := toolset.unprefixed(name)) in offered:
            yield Finding(
                id="filter-prefixed-name",
                message=f"The {where} of {label} has {name!r}, which matches nothing: a filter"
                " goes by the names without their prefix.",
                fix=f"Write {plain!r}.",
            )
        else:
            yield Finding(
                id="filter-unknown-name",
                message=f"The {where} of {label} has {name!r}, but there is no such tool"
                f"{did_you_mean(plain, offered)}.",
                fix="Correct the name, or remove it.",
            )


def agent_findings(
    agent: WeighedAgent, use: Use, wanted: Wanted, sent_anywhere: Collection[str]
) -> Iterator[Finding]:
    name, counts = agent.node.name, Counter(tool.name for tool in agent.sent)
    if clashing := [tool for tool, count in counts.items() if count > 1]:
        sources = (tool.toolset or "its functions" for tool in agent.sent if tool.name in clashing)
        yield Finding(
            id="tool-name-clash",
            message=f"{name} gets {listed(clashing)} more than once, from"
            f" {listed(dict.fromkeys(sources))}. All are paid for; only the last is called.",
            fix="Give a toolset a tool_name_prefix, or filter one of them out.",
        )
    for tool in agent.tools:
        toolset = toolset_of(agent, tool)
        asking = wanted.names(tool.name, toolset.unprefixed(tool.name))
        asking = asking or ("the evals" if tool.name in use.expected else "")
        if asking and tool.name not in sent_anywhere:
            yield Finding(
                id="needed-tool-held-back",
                message=f"{tool.name} is named by {asking}, but the filter of {toolset.name}"
                f" keeps it from {name}.",
                fix=f"Add {toolset.unprefixed(tool.name)!r} to the filter.",
            )
    if counts.total() > MOST_TOOLS:
        yield Finding(
            id="too-many-tools",
            message=f"{name} sends {counts.total():,} tools. Models choose less well among more"
            f" than about {MOST_TOOLS}.",
            fix="Filter them, or split them between sub-agents.",
        )


def _offered(agent: WeighedAgent, toolset: Toolset) -> list[str]:
    own = [toolset.unprefixed(tool.name) for tool in agent.tools if tool.toolset == toolset.name]
    on_server = (tool.get("name") for tool in toolset.server.tools) if toolset.server else ()
    return list(dict.fromkeys([*own, *(name for name in on_server if isinstance(name, str))]))
