"""A request as it was when it was sent, cheap enough to take on the agent's own thread."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from google.genai import types

from adkprof.backends.counting import count_prompt
from adkprof.records.call import Role
from adkprof.records.prompt import PromptCount, Segment
from adkprof.tokens.pasted import count_pasted
from adkprof.tokens.tools import stand_ins_for

if TYPE_CHECKING:
    from google.adk.models.llm_request import LlmRequest


@dataclass(frozen=True, slots=True)
class Prompt:
    request: "LlmRequest | Mapping[str, Any]"
    client: str  # as `count_prompt` takes it
    instruction: Any
    messages: list[Any]
    streamed: bool = False
    cache: str | None = None  # the explicit cache that holds the start of the prompt

    @classmethod
    def of_request(cls, request: "LlmRequest", client: str, *, streamed: bool) -> "Prompt":
        """ADK goes on to edit the request, its config and their lists, so those are copied."""
        config = _copy(request.config or types.GenerateContentConfig())
        messages = list(request.contents)
        copy = request.model_copy(update={"config": config, "contents": messages})
        return cls(
            copy, client, config.system_instruction, messages, streamed, config.cached_content
        )

    @classmethod
    def of_arguments(cls, contents: Any, config: Any, *, streamed: bool = False) -> "Prompt":
        """From the genai SDK's own arguments, for a generation or a new cache."""
        config = _copy(config)
        messages = list(contents) if isinstance(contents, list) else [contents] if contents else []
        cache = getattr(config, "cached_content", None)
        body = {"contents": messages, "config": config}
        return cls(body, "gemini", config.system_instruction, messages, streamed, cache)

    def count(self, model: str, backend: str, cached: int = 0, role: Role = "agent") -> PromptCount:
        """`cached` sizes the part that is in a cache we cannot look into."""
        if role in ("judge", "simulator") and (text := self._only_text()):
            return count_pasted(text, model=model, vertex=backend == "vertex")
        request = self.request
        if isinstance(request, Mapping) and "config" in request:
            request = {**request, "config": _with_declared_functions(request["config"], backend)}
        count = count_prompt(
            request, model, backend == "vertex", client=self.client, streamed=self.streamed
        )
        if self.cache and cached:
            return replace(count, pieces=(Segment("unattributed", "", cached), *count.pieces))
        return count

    def _only_text(self) -> str | None:
        """ADK's judges and simulator send one text, and nothing else."""
        request = self.request
        config = request.get("config") if isinstance(request, Mapping) else request.config
        if config is None or self.instruction or self.cache or len(self.messages) != 1:
            return None
        parts = getattr(self.messages[0], "parts", None) or []
        shaped = config.tools or getattr(config, "response_schema", None)
        return parts[0].text if len(parts) == 1 and not shaped else None


def _copy(config: Any) -> Any:
    return config.model_copy(update={"tools": config.tools and list(map(_lasting, config.tools))})


def _lasting(tool: Any) -> Any:
    """ADK builds the declarations anew for each call.

    They are recognised here, while the processor still has them at hand: keeping them for the
    background thread costs several times as much.
    """
    declarations = getattr(tool, "function_declarations", None)
    known = stand_ins_for(declarations) if declarations else None
    return {"function_declarations": known} if known else tool


def _with_declared_functions(config: Any, backend: str) -> Any:
    """The SDK takes Python functions as tools, and declares them itself."""
    if not any(map(callable, config.tools or ())):
        return config
    declare = types.FunctionDeclaration.from_callable_with_api_option
    api: Any = "VERTEX_AI" if backend == "vertex" else "GEMINI_API"
    tools = [
        types.Tool(function_declarations=[declare(callable=tool, api_option=api)])
        if callable(tool)
        else tool
        for tool in config.tools
    ]
    return config.model_copy(update={"tools": tools})
