"""What an audit starts from: one agent's tools, counted."""

from dataclasses import dataclass

from adkprof.records.call import Call
from adkprof.records.snapshot import Llm, Node


@dataclass(frozen=True)
class WeighedTool:
    name: str
    toolset: str
    sent: bool
    tokens: int
    description_tokens: int
    output_schema_tokens: int


@dataclass(frozen=True)
class WeighedAgent:
    node: Node
    llm: Llm
    tools: tuple[WeighedTool, ...]  # those that are sent come first, in the order sent
    first_call: Call
    called_as_tool: bool  # it, or an agent above it: eval sets do not see its calls

    @property
    def sent(self) -> list[WeighedTool]:
        return [tool for tool in self.tools if tool.sent]
