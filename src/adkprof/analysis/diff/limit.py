"""Holds a diff to `--max-increase`."""

from dataclasses import dataclass
from decimal import Decimal

from adkprof.analysis.documents.diff import Diff, Limit
from adkprof.records.words import dollars, listed

UNIT_WORDS = {
    "invocation": "per invocation",
    "first_call": "per first call",
    "call": "per call",
    "total": "in all",
}


@dataclass(frozen=True)
class MaxIncrease:
    amount: Decimal
    relative: bool  # a percentage of the old cost, and not dollars

    def __str__(self) -> str:
        return f"{self.amount:f}%" if self.relative else f"${self.amount:f}"

    def excess(self, old: Decimal, new: Decimal) -> str:
        """The rise in words, if it is more than is allowed."""
        if new - old <= (old * self.amount / 100 if self.relative else self.amount):
            return ""
        return f"{(new - old) / old:.1%}" if self.relative and old else dollars(new - old)


def check_limit(diff: Diff, most: MaxIncrease) -> Limit:
    """The diff's own figure and each of its tiers must be within the limit."""
    over, unknown = [], []
    if diff.old_usd is None or diff.new_usd is None or diff.change_usd is None:
        sides = (diff.old, diff.new)
        unknown += [side.label for side in sides if side.at_least or side.total_usd is None]
    elif rise := most.excess(diff.old_usd, diff.new_usd):
        over.append(f"the cost {UNIT_WORDS[diff.per]} rose by {rise}")
    for tier in diff.tiers:
        if tier.only_in:
            continue  # there is nothing to compare it with
        if tier.old_usd is None or tier.new_usd is None or tier.at_least:
            unknown.append(f"tier {tier.name}")
        elif rise := most.excess(tier.old_usd, tier.new_usd):
            over.append(f"tier {tier.name} rose by {rise}")
    if over:
        message = f"Over the limit of {most}: {listed(over)}."
        return Limit(max_increase=str(most), verdict="exceeded", message=message)
    if unknown:
        message = (
            f"The limit of {most} cannot be checked: {listed(dict.fromkeys(unknown))}"
            " holds calls with no price or no usage."
        )
        return Limit(max_increase=str(most), verdict="unchecked", message=message)
    return Limit(max_increase=str(most), verdict="within", message=f"Within the limit of {most}.")
