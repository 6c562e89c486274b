"""What every model family has to say about a request."""

from abc import ABC, abstractmethod
from typing import ClassVar

from adkprof.tokens.request import Function, Message, Request, Thought, ToolCall, ToolReply


class Rule(ABC):
    """How one family renders a request before it bills it. Every method returns tokens."""

    name: str
    approximate = False
    tools_first: ClassVar[bool] = False  # whether tools precede the instruction in a cached prefix

    @abstractmethod
    def text(self, text: str) -> int: ...

    @abstractmethod
    def tool(self, function: Function) -> int: ...

    @abstractmethod
    def call(self, call: ToolCall) -> int: ...

    @abstractmethod
    def reply(self, reply: ToolReply) -> int: ...

    @abstractmethod
    def thought(self, thought: Thought, *, this_turn: bool) -> int: ...

    @abstractmethod
    def framing(self, message: Message) -> int:
        """What a message costs beyond its parts."""

    @abstractmethod
    def overhead(self, request: Request, *, has_tools: bool) -> int:
        """What the request costs beyond its instruction, tools and messages."""
