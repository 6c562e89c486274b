"""Who is calling: the invocation, agent and role that the running code belongs to."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

from adkprof.records.call import EvalLabel, Role

if TYPE_CHECKING:
    from adkprof.capture.journal import Journal


@dataclass(slots=True)
class Invocation:
    """The outermost one. ADK chooses its id only after the runner has started."""

    id: str = ""
    session: str = ""  # as the user named it, so never stored unhashed

    def identify(self, context: Any) -> None:
        if not self.id:
            self.id = context.invocation_id
            self.session = f"{context.session.user_id}\0{context.session.id}"


@dataclass(slots=True)
class Origin:
    invocation: Invocation
    path: tuple[str, ...] = ()
    callers: int = 0  # how much of `path` belongs to the runners that this one runs inside
    journal: "Journal | None" = None  # that of the app's plugin
    called_model: bool = False

    def enter_runner(self, root: str, journal: "Journal | None") -> "Origin":
        """An AgentTool starts a runner of its own, which stays under the caller's invocation."""
        return Origin(self.invocation, (*self.path, root), len(self.path), self.journal or journal)

    def enter_agent(self, agent: Any) -> "Origin":
        """The path follows the agent tree, so a transfer and its return do not lengthen it."""
        lineage = [agent.name]
        root = self.path[self.callers : self.callers + 1]
        while (agent.name,) != root and (agent := getattr(agent, "parent_agent", None)):
            lineage.insert(0, agent.name)
        above = self.path
        if lineage[0] in above[self.callers :]:
            above = above[: above.index(lineage[0], self.callers)]
        return replace(self, path=(*above, *lineage), called_model=False)


class Label(NamedTuple):
    role: Role | None = None  # None leaves the choice between "agent" and "direct" to the recorder
    eval: EvalLabel | None = None


ORIGIN: ContextVar[Origin | None] = ContextVar("adkprof_origin", default=None)
LABEL: ContextVar[Label] = ContextVar("adkprof_label", default=Label())  # noqa: B039


@contextmanager
def labelled(role: Role | None = None, eval: EvalLabel | None = None) -> Iterator[None]:
    """Labels the calls made in the block. What is not given stays as it was."""
    outer = LABEL.get()
    token = LABEL.set(Label(role or outer.role, eval or outer.eval))
    try:
        yield
    finally:
        LABEL.reset(token)
