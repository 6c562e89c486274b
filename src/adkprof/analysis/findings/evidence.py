"""What the findings look at, each view worked out once."""

import shlex
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property, lru_cache

from adkprof.analysis.documents.profile import Profile
from adkprof.analysis.findings.repricing import pooled
from adkprof.analysis.findings.reuse import Reuse, reuse_by_agent
from adkprof.prices.book import PriceBook
from adkprof.records.call import Call
from adkprof.records.call_set import CallSet
from adkprof.records.words import counted, dollars, listed

# ADK declares these by itself, or the agent cannot finish without them.
ADK_TOOLS = (
    "transfer_to_agent",
    "set_model_response",
    "finish_task",
    "exit_loop",
    "list_skills",
    "search_skills",
    "load_skill",
    "unload_skill",
    "load_skill_resource",
    "run_skill_script",
    "load_mcp_resource",
)


@dataclass
class Evidence:
    call_set: CallSet
    profile: Profile
    book: PriceBook
    keep_tools: Collection[str]
    agent: str | None

    @cached_property
    def pooled(self) -> list[Call]:
        """Every call with usage, as a few sums that are quick to transform and price."""
        return pooled(self.call_set.calls, self.book)

    @cached_property
    def singles(self) -> list[Call]:
        """The calls that ran and are known one by one: in a large set, only the latest."""
        return [
            call
            for call in self.call_set.recent
            if call.usage and call.count == 1 and call.billed and call.basis != "predicted"
        ]

    @cached_property
    def reuse(self) -> list[list[Reuse]]:
        return reuse_by_agent(self.singles, self.book)

    @cached_property
    def idle_tools(self) -> list[str]:
        """Tools that had their chance, were never called and could go. Heaviest first."""
        offered = {
            tool.name
            for call in self.pooled
            if call.role == "agent" and call.basis != "predicted"
            for tool in call.tools
        }
        rows = self.profile.prompt
        # A result proves a call, even one made before these calls begin.
        used = {row.name for row in rows if row.calls or row.kind == "tool_result"}
        idle = offered - used - self.call_set.invocations_using.keys()
        return [
            row.name
            for row in rows
            if row.name in idle and not is_among(row.name, [*ADK_TOOLS, *self.keep_tools])
        ]

    @cached_property
    def scope(self) -> str:
        """Follows a finding that was drawn from `singles`, when those are not all the calls."""
        if not any(call.summed for call in self.call_set.calls):
            return ""
        return f" This covers the latest {counted(len(self.singles), 'call')} only."

    @property
    def audit_command(self) -> str:
        agent = self.agent or "AGENT"
        return f"adkprof audit {'-- ' * agent.startswith('-')}{shlex.quote(agent)}"

    def per_invocation(self, amount: Decimal | None) -> str:
        invocations = self.call_set.invocations
        return f" ({dollars(amount / invocations)} an invocation)" if amount and invocations else ""


def is_among(wire_name: str, names: Iterable[str]) -> bool:
    """A call does not say which part of a name is its toolset's prefix, so any prefix matches."""
    return any(wire_name == name or wire_name.endswith(f"_{name}") for name in names)


@lru_cache(maxsize=4096)
def is_adks(wire_name: str) -> bool:
    return is_among(wire_name, ADK_TOOLS)


def caller(call: Call) -> str:
    if call.role == "agent":
        return call.agent or "the agent"
    return f"the {call.role}" if call.role in ("judge", "simulator") else f"{call.role} calls"


def callers(calls: Iterable[Call]) -> str:
    return most_first(Counter(map(caller, calls)))


def most_first(weights: Counter[str]) -> str:
    return listed((name for name, _ in weights.most_common()), 3)
