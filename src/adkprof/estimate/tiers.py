"""Tiers: those of the settings, or eval sets grouped by what they use."""

import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from adkprof.estimate import metrics
from adkprof.estimate.eval_files import Suite
from adkprof.estimate.judges.unrehearsed import SEMANTIC, matchers_of
from adkprof.settings import Tier

GROUPS = ("smoke", "gate", "full")


@dataclass(frozen=True)
class TierPlan:
    name: str
    suites: Sequence[Suite]
    settings: Tier = field(default_factory=Tier)


def group_of(suite: Suite) -> str:
    if suite.simulated:
        return "full"
    return "gate" if judged_metrics(suite) else "smoke"


def judged_metrics(suite: Suite) -> list[str]:
    """The prebuilt metrics of its config that call a model."""
    judged = []
    for name, criterion in suite.criteria.items():
        matchers = matchers_of(criterion).values() if name == metrics.ARGUMENT_MATCH else ()
        paid = metrics.is_paid(name) or any(matcher["type"] == SEMANTIC for matcher in matchers)
        if paid and name not in (suite.config.custom_metrics or ()):
            judged.append(name)
    return judged


def grouped(suites: Iterable[Suite]) -> dict[str, list[Suite]]:
    groups: dict[str, list[Suite]] = {name: [] for name in GROUPS}
    for suite in suites:
        groups[group_of(suite)].append(suite)
    return {name: members for name, members in groups.items() if members}


def settings_block(plans: Sequence[TierPlan], root: Path, agent: str | None) -> str:
    """The TOML that makes these the project's tiers. `agent` is None if it is already set."""

    def quoted(text: str) -> str:
        return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")

    def from_root(path: Path | str) -> str:
        return Path(os.path.relpath(path, root)).as_posix()

    tables = []
    if agent:
        tables.append(
            "[tool.adkprof]\nagent ="
            f" {quoted(from_root(agent) if os.path.lexists(agent) else agent)}"
        )
    for plan in plans:
        specs = [
            quoted(
                from_root(suite.path) + (f":{','.join(suite.selected)}" if suite.selected else "")
            )
            for suite in plan.suites
        ]
        specs = list(dict.fromkeys(specs))
        several = "".join(f"    {spec},\n" for spec in specs)
        lines = [
            f"[tool.adkprof.tiers.{plan.name if plan.name in GROUPS else quoted(plan.name)}]",
            f"evals = [{specs[0]}]" if len(specs) == 1 else f"evals = [\n{several}]",
        ]
        configs = {suite.config_path for suite in plan.suites}
        if len(configs) == 1 and (config := configs.pop()):
            lines.append(f"config = {quoted(from_root(config))}")
        if len(runs := {suite.runs for suite in plan.suites}) == 1:
            lines.append(f"runs = {runs.pop()}")
        tables.append("\n".join(lines))
    return "\n\n".join(tables)
