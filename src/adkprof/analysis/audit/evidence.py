"""What recorded calls and eval sets say about which tools are used."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from adkprof.analysis.audit.weighed import WeighedAgent
from adkprof.records.call import Call
from adkprof.records.call_set import CallSet

# With n invocations, a tool that is needed in fewer than 3 of n may well have been missed.
ENOUGH_INVOCATIONS = 30


@dataclass(frozen=True)
class Use:
    """One agent's part of the evidence."""

    calls: Sequence[Call]  # its own, and the creation of its caches
    called: Counter[str]
    invocations: Counter[str]
    offered: frozenset[str] | None  # None where the source does not hold declarations
    expected: frozenset[str]  # by the eval sets given as evidence
    seen: int  # at most this many invocations reached it; 0 is no evidence

    @property
    def known(self) -> bool:
        return self.seen > 0


@dataclass(frozen=True)
class Evidence:
    calls: Sequence[Call] = ()
    invocations: int = 0
    invocations_using: Counter[str] = field(default_factory=Counter)
    runs: Sequence[str] = ()
    eval_turns: Sequence[Sequence[str]] = ()  # the tools that each expects

    @classmethod
    def of(
        cls,
        sources: Iterable[CallSet],
        agents: Collection[str] | None,
        eval_turns: Sequence[Sequence[str]] = (),
    ) -> Self:
        """Keeps the calls that these agents really made; any agent's when `agents` is None."""
        calls: dict[tuple[str, object], Call] = {}
        summed_invocations, summed_using, runs = 0, Counter[str](), []
        for source in sources:
            own = [call for call in source.calls if _is_evidence(call, agents)]
            # Sums of one run can share an id; single calls that do are the same call.
            calls |= {(c.id, (id(source), i) if c.summed else None): c for i, c in enumerate(own)}
            if any(call.summed for call in own):
                summed_invocations += source.invocations
                summed_using.update(source.invocations_using)
            ran = {call.run for call in own}
            runs += [run.id for run in source.runs if run.id in ran or summed_invocations]
        singles = CallSet.of(c for c in calls.values() if c.role == "agent" and not c.summed)
        return cls(
            calls=list(calls.values()),
            invocations=summed_invocations + singles.invocations,
            invocations_using=summed_using + Counter(singles.invocations_using),
            runs=runs,
            eval_turns=eval_turns,
        )

    @property
    def model_calls(self) -> int:
        return sum(call.count for call in self.calls if call.role == "agent")

    @property
    def size(self) -> int:
        return self.invocations + len(self.eval_turns)

    def use_by(self, agent: WeighedAgent) -> Use:
        own = [call for call in self.calls if call.agent == agent.node.name]
        made = [call for call in own if call.role == "agent" and call.count]
        # Eval sets and CSV results do not say which agent made a call.
        turns = [*self.eval_turns, *(_names(call) for call in self.calls if not call.agent)]
        turns = [] if agent.called_as_tool else turns
        called = Counter(name for turn in turns for name in turn)
        expected = any(tool.name in called for tool in agent.tools)
        invocations = Counter(name for turn in turns for name in set(turn))
        recorded = Counter[str]()
        for call in made:
            for tool_call in call.tool_calls:
                recorded[tool_call.name] += tool_call.times
        if any(call.summed for call in made):
            invocations += recorded & self.invocations_using
            seen = min(self.invocations, sum(call.count for call in made))
        else:
            singles = CallSet.of(made)
            invocations += Counter(singles.invocations_using)
            seen = singles.invocations
        # A call that declares nothing was either sent no tools, or imported without them.
        undeclared = any(not call.tools and call.counted is None for call in made)
        offered = frozenset(tool.name for call in made for tool in call.tools)
        return Use(
            calls=own,
            called=called + recorded,
            invocations=invocations,
            offered=None if undeclared or not made else offered,
            expected=frozenset(name for turn in self.eval_turns for name in turn),
            seen=max(seen, bool(made)) + (len(turns) if expected else 0),
        )

    def about_servers(self, agent: WeighedAgent) -> Self:
        """For tools that were listed with no agent: the calls of whichever agents used them."""
        seen = {tool.name for call in self.calls for tool in call.tools}
        seen |= {name for call in self.calls for name in _names(call)}
        seen |= {name for turn in self.eval_turns for name in turn}
        names: dict[str, str] = {}
        for toolset in agent.llm.toolsets:
            listed = {tool.name for tool in agent.tools if tool.toolset == toolset.name}
            prefix = _likeliest_prefix(seen, listed)
            names |= {prefix + name: name for name in listed}
        users = {
            call.agent_path
            for call in self.calls
            if any(name in names for name in (*_names(call), *(t.name for t in call.tools)))
        }
        calls = [
            replace(
                call,
                agent_path=agent.node.path,
                tools=tuple(replace(t, name=names.get(t.name, t.name)) for t in call.tools),
                tool_calls=tuple(
                    replace(t, name=names.get(t.name, t.name)) for t in call.tool_calls
                ),
            )
            for call in self.calls
            if call.agent_path in users
        ]
        return replace(
            self,
            calls=calls,
            invocations=self.invocations if calls else 0,
            invocations_using=Counter(
                {names.get(n, n): i for n, i in self.invocations_using.items()}
            ),
            eval_turns=[[names.get(name, name) for name in turn] for turn in self.eval_turns],
        )


def _is_evidence(call: Call, agents: Collection[str] | None) -> bool:
    real = call.role in ("agent", "cache") and call.billed and call.basis != "predicted"
    return real and (agents is None or not call.agent_path or call.root_agent in agents)


def _names(call: Call) -> list[str]:
    return [tool.name for tool in call.tool_calls for _ in range(min(tool.times, 1000))]


def _likeliest_prefix(seen: Collection[str], listed: Collection[str]) -> str:
    """An agent may have given the server a `tool_name_prefix`."""
    votes = Counter[str]({"": 0})
    for name in sorted(seen):
        cuts = [0, *(i + 1 for i, letter in enumerate(name) if letter == "_")]
        votes.update(name[:cut] for cut in cuts if name[cut:] in listed)
    return votes.most_common(1)[0][0]
