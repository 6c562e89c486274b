"""What every model family has to say about a request."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import TypeVar

from adkprof.records.prompt import Tool
from adkprof.tokens.memo import Memo
from adkprof.tokens.request import Function, Media, Message, Request, Thought, ToolCall, ToolReply

Row = TypeVar("Row")
Version = tuple[int, int]

_texts: Memo[int] = Memo(8_192)


def latest_row(rows: Mapping[Version, Row], version: Version) -> Row:
    """The latest row that is no newer than the model; the first for one older than them all."""
    return rows[max((each for each in rows if each <= version), default=min(rows))]


class Rule(ABC):
    """How one family renders a request before it bills it. Every method returns tokens.

    `this_turn` says that the user has not spoken since.
    """

    name: str
    approximate = False
    tools_first = False  # whether tools precede the instruction in a cached prefix

    def known(self, text: str) -> int:
        """`text`, remembered: for whatever comes back with every request."""
        key = hash((self, text))
        tokens = _texts.get(key)
        return _texts.put(key, self.text(text)) if tokens is None else tokens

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
    def media(self, media: Media) -> int:
        """An image by the provider's published formula. Anything else is guessed as one image."""

    @abstractmethod
    def framing(self, message: Message, *, this_turn: bool) -> int:
        """What a message costs beyond its parts."""

    @abstractmethod
    def overhead(self, request: Request, tools: Sequence[Tool]) -> int:
        """What the request costs beyond its instruction, tools and messages."""
