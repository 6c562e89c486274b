"""A request with its wire format taken off: what the readers make and the rules count."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

Api = Literal["gemini", "messages", "chat", "responses"]
Role = Literal["system", "user", "model", "tool"]


class Function(NamedTuple):
    name: str
    description: str
    parameters: Any  # a JSON schema, Gemini's variant of one, or None
    response: Any = None
    strict: bool = False


class Thought(NamedTuple):
    """Earlier thinking that is sent back, in the clear or sealed in a signature."""

    text: str
    signature: int  # its length in base64 characters


class ToolCall(NamedTuple):
    name: str
    arguments: Any  # a mapping, or its JSON


class ToolReply(NamedTuple):
    name: str
    value: Any  # a mapping, or text


class Media(NamedTuple):
    mime_type: str


Part = str | Thought | ToolCall | ToolReply | Media


class Message(NamedTuple):
    role: Role
    parts: list[Part]
    name: str = ""  # the speaker's, which only OpenAI takes


@dataclass(slots=True, kw_only=True)
class Request:
    api: Api
    instruction: list[str] = field(default_factory=list)
    messages: list[Message] = field(default_factory=list)
    declarations: Sequence[Any] = ()  # as they were sent; the format's `function` reads one
    choice: Literal["auto", "none", "any", "named"] = "auto"
    chosen: Sequence[str] = ()  # the tools that the choice names
    parallel_calls: bool = True
    thinking: str = ""  # Claude's thinking mode
    output_format: Mapping[str, Any] | None = None  # its `schema`, `name` and `description`
