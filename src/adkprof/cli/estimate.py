"""`adkprof estimate`."""

from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from adkprof.cli.options import reporting, state_option
from adkprof.cli.output import Output
from adkprof.cli.values import not_blank, usd
from adkprof.errors import LimitExceeded
from adkprof.jobs.progress import working
from adkprof.jobs.workspace import Workspace
from adkprof.records.words import dollars

if TYPE_CHECKING:
    from adkprof.analysis.documents.estimate import Estimate


@click.command("estimate")
@click.argument("agent", required=False)
@click.argument("evals", nargs=-1)
@click.option("--tier", "tiers", multiple=True, metavar="NAME", help="Only this tier. Repeatable.")
@click.option("--config", type=click.Path(path_type=Path), metavar="FILE", help="The eval config.")
@click.option("--runs", type=click.IntRange(min=1), metavar="N", help="Runs of each case.")
@click.option(
    "--history",
    type=not_blank,
    multiple=True,
    metavar="RUN|PATH",
    help="Learn from these runs or result files, or `none`. Default: this agent's stored runs.",
)
@click.option("--max-usd", type=usd, metavar="USD", help="Exit 3 if a tier will likely cost more.")
@click.option(
    "--model", type=not_blank, metavar="NAME", help="What if every agent used this model?"
)
@click.option(
    "--judge-model", type=not_blank, metavar="NAME", help="What if every judge used this model?"
)
@click.option(
    "--num-samples",
    type=click.IntRange(1, 1_000),
    metavar="N",
    help="What if judges took N samples?",
)
@click.option(
    "--max-turns",
    type=click.IntRange(min=-1),
    metavar="N",
    help="What if a simulated user had this turn limit? -1 is none.",
)
@click.option(
    "--keep-tools",
    type=not_blank,
    multiple=True,
    metavar="A,B",
    help="What if the toolsets sent only these tools? Repeatable.",
)
@state_option
@reporting
def command(
    workspace: Workspace,
    output: Output,
    agent: str | None,
    evals: tuple[str, ...],
    tiers: tuple[str, ...],
    config: Path | None,
    runs: int | None,
    history: tuple[str, ...],
    max_usd: Decimal | None,
    keep_tools: tuple[str, ...],
    state: dict[str, Any],
    **changes: Any,
) -> None:
    """Price an eval suite per tier before it runs: agent, judges and simulated user.

    \b
      adkprof estimate
      adkprof estimate shop evals/gate.evalset.json --runs 3
      adkprof estimate shop.snapshot.json evals --num-samples 1 --max-usd 2

    AGENT is an agent or a saved snapshot. EVALS are files, FILE:CASE1,CASE2 or folders. Both
    default to the settings; without tiers there, eval sets are looked for in the project.
    No model is called, and no key is needed.
    """
    with working("Loading ADK"):
        from adkprof.estimate.what_if import WhatIf
        from adkprof.jobs.estimate import estimate
        from adkprof.jobs.estimate_tiers import Choice

    kept = frozenset(name for names in keep_tools for name in names.replace(",", " ").split())
    result = estimate(
        workspace,
        agent,
        Choice(evals=evals, tiers=tiers, config=config, runs=runs, max_usd=max_usd),
        what_if=WhatIf(keep_tools=kept or None, **changes),
        history=[name for name in history if name != "none"] if history else None,
        state=state,
    )
    output.emit(result)
    hold_to_limits(result)


def hold_to_limits(result: "Estimate") -> None:
    failures = [
        f"{tier.name} will likely cost {dollars(tier.likely_usd)}, over {dollars(tier.max_usd)}"
        if tier.verdict == "over"
        else f"the limit of {tier.name} cannot be checked: no price for {tier.unpriced[0]}"
        for tier in result.tiers
        if tier.fails
    ]
    if failures:
        raise LimitExceeded("; ".join(failures))
