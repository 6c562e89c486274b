"""A request as it was when it was sent, cheap enough to take on the agent's own thread."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

from google.genai import types

from adkprof.backends.counting import count_as_sent
from adkprof.records.call import Role
from adkprof.records.prompt import PromptCount, Segment
from adkprof.tokens.count import count_body
from adkprof.tokens.pasted import count_pasted
from adkprof.tokens.tools import stand_ins_for

if TYPE_CHECKING:
    from google.adk.models.llm_request import LlmRequest


class Prompt(NamedTuple):
    body: Mapping[str, Any]
    client: str = ""  # the ADK class that has yet to convert it, as `count_prompt` names it
    instruction: Any = None
    messages: Sequence[Any] = ()
    streamed: bool = False
    cache: str | None = None  # the explicit cache that holds the start of the prompt

    @classmethod
    def of_request(cls, request: "LlmRequest", client: str, *, streamed: bool) -> "Prompt":
        return cls.of_arguments(request.contents, request.config, streamed, client, request.model)

    @classmethod
    def of_arguments(
        cls,
        contents: Any,
        config: Any = None,
        streamed: bool = False,
        client: str = "",
        model: str | None = None,
    ) -> "Prompt":
        """The caller goes on to edit the config and the lists, so those are copied."""
        settings = vars(config).copy() if config else {}
        settings["tools"] = list(map(_lasting, settings.get("tools") or ()))
        messages = list(contents) if isinstance(contents, list) else [contents] if contents else []
        body = {"model": model, "contents": messages, "config": settings}
        instruction, cache = settings.get("system_instruction"), settings.get("cached_content")
        return cls(body, client, instruction, messages, streamed, cache)

    def count_for(
        self, model: str, backend: str, cached: int = 0, role: Role = "agent"
    ) -> PromptCount:
        """`cached` sizes the part that is in a cache we cannot look into."""
        body, vertex = self.body, backend == "vertex"
        if role in ("judge", "simulator") and (text := self._only_text()):
            return count_pasted(text, model=model, vertex=vertex)
        if self.client:
            count = count_as_sent(body, model, vertex, self.client, streamed=self.streamed)
        else:
            body = _with_declared_functions(body, vertex)
            count = count_body(body, model=model, vertex=vertex, streamed=self.streamed)
        if self.cache and cached:
            return replace(count, pieces=(Segment("unattributed", "", cached), *count.pieces))
        return count

    def _only_text(self) -> str | None:
        """ADK's judges and simulator send one text, and nothing else."""
        if self.instruction or self.cache or len(self.messages) != 1:
            return None
        parts = getattr(self.messages[0], "parts", None) or []
        config = self.body.get("config", {})
        shaped = config.get("tools") or config.get("response_schema")
        return parts[0].text if len(parts) == 1 and not shaped else None


def _lasting(tool: Any) -> Any:
    """ADK builds the declarations anew for each call.

    They are recognised here, while the processor still has them at hand: keeping them for the
    background thread costs several times as much.
    """
    declarations = getattr(tool, "function_declarations", None)
    known = stand_ins_for(declarations) if declarations else None
    return {"function_declarations": known} if known else tool


def _with_declared_functions(body: Mapping[str, Any], vertex: bool) -> Mapping[str, Any]:
    """The SDK takes Python functions as tools, and declares them itself."""
    config = body.get("config", {})
    if not any(map(callable, config.get("tools", ()))):
        return body
    declare = types.FunctionDeclaration.from_callable_with_api_option
    api: Any = "VERTEX_AI" if vertex else "GEMINI_API"
    tools = [
        types.Tool(function_declarations=[declare(callable=tool, api_option=api)])
        if callable(tool)
        else tool
        for tool in config["tools"]
    ]
    return {**body, "config": {**config, "tools": tools}}
