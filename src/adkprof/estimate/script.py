"""One conversation as it is expected to go: who is called when, and how much each one says."""

import json
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from google.adk.evaluation.eval_case import Invocation
from google.genai import types

from adkprof.estimate.cast import Actor
from adkprof.records.call import Call
from adkprof.tokens.count import count_text
from adkprof.tokens.values import as_json, plain


class Text(NamedTuple):
    """Something said, known word for word or only by its size."""

    flat: str = ""
    indented: str = ""  # JSON, as most judges paste it
    size: int = 0  # in tokens, where the words are not known

    @classmethod
    def of_json(cls, value: Mapping[str, Any]) -> "Text":
        indented = json.dumps(plain(value), indent=2, ensure_ascii=False)
        return cls(as_json(value), textwrap.indent(indented, " " * 8).lstrip())

    @classmethod
    def of_content(cls, content: types.Content | None) -> "Text":
        parts = (content and content.parts) or ()
        return cls("\n".join(part.text for part in parts if part.text and not part.thought))

    def tokens(self, model: str) -> int:
        return count_text(self.flat, model=model) if self.flat else self.size


NOTHING = Text()


class ToolUse(NamedTuple):
    name: str  # empty for a call that the eval set does not list
    arguments: Text
    result: Text


@dataclass(slots=True, kw_only=True)
class Step:
    """One model call."""

    actor: Actor
    thread: int = 0  # 0 is the session; each use of an AgentTool starts another
    says: Text = NOTHING
    uses: tuple[ToolUse, ...] = ()
    output: int
    thinking: int
    recorded: Call | None = None


@dataclass(slots=True, kw_only=True)
class Turn:
    user: Text
    steps: list[Step]
    expected: Invocation | None = None
    others: list[Call] = field(default_factory=list)  # recorded: caches, compaction, tools' own

    @property
    def in_session(self) -> list[Step]:
        """What judges see: an AgentTool's own calls leave no events."""
        return [step for step in self.steps if not step.thread]
