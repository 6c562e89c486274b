"""Changes to try on an estimate without making them."""

from dataclasses import dataclass

from adkprof.errors import AdkprofError, did_you_mean
from adkprof.records.snapshot import Declared, Llm, Snapshot

# ADK declares these for an agent's structure, so no allowlist removes them.
_STRUCTURAL = frozenset({"transfer_to_agent", "exit_loop", "set_model_response", "finish_task"})


@dataclass(frozen=True, kw_only=True)
class WhatIf:
    model: str | None = None  # of every LLM agent
    judge_model: str | None = None
    num_samples: int | None = None
    max_turns: int | None = None
    keep_tools: frozenset[str] | None = None
    drop_tools: frozenset[str] = frozenset()
    most_turns: int | None = None  # unlike `max_turns`, it only ever lowers a limit

    def turn_limit(self, configured: int) -> int | None:
        """ADK takes a negative limit as none."""
        limit = configured if self.max_turns is None else self.max_turns
        return self.most_turns if limit < 0 else min(limit, self.most_turns or limit)

    def described(self) -> list[str]:
        """As flags."""
        kept = None if self.keep_tools is None else ",".join(sorted(self.keep_tools))
        flags = {
            "--model": self.model,
            "--judge-model": self.judge_model,
            "--num-samples": self.num_samples,
            "--max-turns": self.max_turns,
            "--keep-tools": kept,
        }
        return [f"{flag} {value}" for flag, value in flags.items() if value is not None]


def changed_snapshot(snapshot: Snapshot, what_if: WhatIf) -> Snapshot:
    from adkprof.snapshot.requests import with_model

    dropped = what_if.drop_tools | _not_kept(snapshot, what_if.keep_tools)
    nodes = []
    for node in snapshot.agents:
        if llm := node.llm:
            restored = [tool for tool in llm.held_back if _named(llm, tool, what_if.keep_tools)]
            tools = tuple(tool for tool in (*llm.tools, *restored) if tool.name not in dropped)
            llm = llm.model_copy(update={"tools": tools})
            if what_if.model:
                llm = with_model(llm, what_if.model, snapshot)
        nodes.append(node.model_copy(update={"llm": llm}))
    return snapshot.model_copy(update={"agents": tuple(nodes)})


def _not_kept(snapshot: Snapshot, keep: frozenset[str] | None) -> frozenset[str]:
    """An allowlist covers toolsets. It covers the agent's own functions only if it names one."""
    if keep is None:
        return frozenset()
    tools = [
        (llm, tool) for _, llm in snapshot.llm_agents() for tool in (*llm.tools, *llm.held_back)
    ]
    known = {name for llm, tool in tools for name in _names(llm, tool)}
    for name in sorted(keep - known):
        raise AdkprofError(f"the agent has no tool {name!r} to keep{did_you_mean(name, known)}")
    fixed = _STRUCTURAL | {node.tool_name for node in snapshot.agents}
    own_too = any(not tool.toolset and tool.name in keep - fixed for _, tool in tools)
    return frozenset(
        tool.name
        for llm, tool in tools
        if (tool.toolset or own_too) and tool.name not in fixed and not _named(llm, tool, keep)
    )


def _names(llm: Llm, tool: Declared) -> set[str]:
    """Its name on the wire, and the one that a filter matches."""
    owners = (toolset for toolset in llm.toolsets if toolset.name == tool.toolset)
    return {tool.name, *(toolset.unprefixed(tool.name) for toolset in owners)}


def _named(llm: Llm, tool: Declared, names: frozenset[str] | None) -> bool:
    return bool(names and _names(llm, tool) & names)
