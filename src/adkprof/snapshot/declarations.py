"""Tools as ADK declares them to a model."""

from collections.abc import Iterable, Iterator
from typing import Any

from google.adk.agents.invocation_context import InvocationContext
from google.adk.models.llm_request import LlmRequest
from google.adk.tools.tool_context import ToolContext
from google.genai import types

from adkprof.records.snapshot import Declared, Json


def dump(model: Any) -> Json:
    return dict(model.model_dump(mode="json", exclude_none=True))


def declarations_in(request: LlmRequest) -> Iterator[Json]:
    for tool in _provider_tools(request):
        yield from map(dump, tool.function_declarations or ())


def builtin_tools_in(request: LlmRequest) -> tuple[str, ...]:
    """Names only: their settings may hold keys."""
    kinds = (name for tool in _provider_tools(request) for name, value in tool if value is not None)
    return tuple(dict.fromkeys(kind for kind in kinds if kind != "function_declarations"))


async def declare(
    tools: Iterable[Any], context: InvocationContext, toolset: str, failed: list[str] | None = None
) -> tuple[Declared, ...]:
    """Through a request, since ADK goes on editing a declaration after it has built it.

    ADK 1 cannot convert some schemas, which may be why a filter holds a tool back. Such a tool
    gets its server's schema as it is, and is added to `failed`.
    """
    declarations: list[Json] = []
    for tool in tools:
        request = LlmRequest()
        try:
            await tool.process_llm_request(tool_context=ToolContext(context), llm_request=request)
            declarations += declarations_in(request)
        except Exception:
            listed = getattr(tool, "raw_mcp_tool", None)
            schema = listed.model_dump(by_alias=True)["inputSchema"] if listed else None
            declarations.append(
                {
                    "name": tool.name,
                    "description": tool.description,
                    "parameters_json_schema": schema,
                }
            )
            if failed is not None:
                failed.append(tool.name)
    return tuple(
        Declared(name=declaration["name"], toolset=toolset, declaration=declaration)
        for declaration in declarations
    )


def _provider_tools(request: LlmRequest) -> list[types.Tool]:
    return [tool for tool in request.config.tools or () if isinstance(tool, types.Tool)]
