"""Counts each tool of a snapshot as its agent's model is sent it."""

from collections.abc import Sequence
from datetime import datetime

from adkprof.analysis.audit.weighed import WeighedAgent, WeighedTool
from adkprof.errors import AdkprofError
from adkprof.records.prompt import Tool
from adkprof.records.snapshot import Declared, Llm, Snapshot
from adkprof.snapshot.requests import count_request, predicted_call, with_model


def weigh(snapshot: Snapshot, model: str | None, at: datetime) -> list[WeighedAgent]:
    as_tools = {node.path for node in snapshot.agents if node.reached_by == "tool"}
    agents = []
    for node, own in snapshot.llm_agents():
        llm = with_model(own, model, snapshot) if model else own
        declared = (*llm.tools, *llm.held_back)
        whole = _count(llm, declared)
        described = _count(llm, [_without_schemas(tool) for tool in declared])
        tools = tuple(
            WeighedTool(
                name=tool.name,
                toolset=tool.toolset,
                sent=i < len(llm.tools),
                tokens=whole[i].tokens,
                description_tokens=described[i].tokens,
                output_schema_tokens=whole[i].output_schema_tokens,
            )
            for i, tool in enumerate(declared)
        )
        first = predicted_call(node, llm, count_request(llm), id=node.name, at=at)
        within_tool = any(node.path[:end] in as_tools for end in range(1, len(node.path) + 1))
        agents.append(WeighedAgent(node, llm, tools, first, within_tool))
    return agents


def _count(llm: Llm, tools: Sequence[Declared]) -> tuple[Tool, ...]:
    counted = count_request(llm.model_copy(update={"tools": tools})).tools
    if len(counted) != len(tools):
        raise AdkprofError(f"the tools of {llm.model} could not be counted one by one")
    return counted


def _without_schemas(tool: Declared) -> Declared:
    words = {key: tool.declaration.get(key) for key in ("name", "description")}
    return tool.model_copy(update={"declaration": words})
