"""What to put right before money is spent."""

from collections.abc import Iterator, Sequence
from datetime import date

from pydantic.alias_generators import to_snake

from adkprof.analysis.documents.common import Finding
from adkprof.analysis.documents.estimate import TierEstimate
from adkprof.analysis.findings.models import NOTICE_DAYS, model_findings
from adkprof.analysis.totals import totals_of
from adkprof.errors import did_you_mean
from adkprof.estimate import metrics
from adkprof.estimate.cases import MOST_TURNS
from adkprof.estimate.eval_files import expected_tools
from adkprof.estimate.forecast import Forecast
from adkprof.estimate.judges.graders import Judge
from adkprof.estimate.judges.panel import Panel
from adkprof.estimate.tiers import judged_metrics
from adkprof.prices.book import PriceBook
from adkprof.prices.names import clean_model_name
from adkprof.records.words import counted, dollars, listed

_DEFAULT_TURN_LIMIT = 20
_CAP_THE_TURNS = 'Set "max_allowed_invocations" under "user_simulator_config" in the eval config.'


def cautions(forecast: Forecast, tier: TierEstimate) -> Iterator[Finding]:
    yield from _limit(tier)
    yield from _judges_on_smoke(forecast, tier)
    for panel in forecast.panels:
        if not panel.suite.cases:
            message = f"{panel.suite.path} has no cases, so it costs nothing and checks nothing."
            yield Finding(id="no-cases", message=message, fix="Add cases, or leave the file out.")
            continue
        for check in (_turn_limit, _skipped, _ignored_options, _judge_models):
            yield from check(forecast, panel)
    yield from _missing_tools(forecast)
    yield from _hosted(forecast)
    yield from _cache_bug(forecast)


def model_cautions(tiers: Sequence[TierEstimate], book: PriceBook, day: date) -> Iterator[Finding]:
    """A change of price is told in the tiers' totals, since those are what budgets go by."""
    calls = [call for tier in tiers for call in tier.likely.calls]
    yield from (each for each in model_findings(calls, book) if each.id != "price-change")
    changing: dict[date, dict[str, None]] = {}
    for model, backend in dict.fromkeys((call.model, call.backend) for call in calls):
        change = book.outlook(model, backend=backend, day=day).change
        if change and (change.day - day).days <= NOTICE_DAYS:
            changing.setdefault(change.day, {})[change.rates.model] = None
    for when, models in sorted(changing.items()):
        moves = [
            f"{tier.name} from {dollars(tier.likely_usd)} to {dollars(then)}"
            for tier in tiers
            if (then := totals_of(tier.likely.calls, book.at(when)).cost_usd) != tier.likely_usd
        ]
        if moves:
            yield Finding(
                id="price-change",
                message=f"The price of {listed(models)} changes on {when}, which takes"
                f" {listed(moves, len(moves))}.",
                fix=f"Set budgets and caps by the new price: add --prices-on {when}.",
            )


def _limit(tier: TierEstimate) -> Iterator[Finding]:
    limit = f"its limit of {dollars(tier.max_usd)}"
    if tier.verdict == "over":
        likely = dollars(tier.likely_usd, at_least=bool(tier.unpriced))
        message = f"{tier.name} will likely cost {likely}, over {limit}."
        yield Finding(id="over-limit", message=message, fix="Take a saving, or raise max_usd.")
    elif tier.verdict == "unchecked":
        yield Finding(
            id="limit-unchecked",
            message=f"{tier.name} cannot be held to {limit}, since part of it has no price.",
            fix="Price that part, or drop max_usd and cap the run with `adkprof run --max-usd`.",
        )
    elif tier.verdict == "at-risk":
        yield Finding(
            id="high-over-limit",
            message=f"{tier.name} may cost {dollars(tier.high_usd)} at the high end, over {limit}.",
            fix="Run it under `adkprof run --tier`, which stops at the limit and narrows the"
            " range.",
        )


def _judges_on_smoke(forecast: Forecast, tier: TierEstimate) -> Iterator[Finding]:
    names = dict.fromkeys(name for suite in forecast.plan.suites for name in judged_metrics(suite))
    if "smoke" in tier.name.lower() and names:
        judges = tier.likely.roles.get("judge")
        cost = f", for {dollars(judges.cost_usd)} each time" if judges and judges.cost_usd else ""
        yield Finding(
            id="judges-on-smoke",
            message=f"{tier.name} calls a model to judge {listed(names)}{cost}.",
            fix="Keep a smoke tier to trajectory and ROUGE, and move the judges to a nightly one.",
        )


def _turn_limit(forecast: Forecast, panel: Panel) -> Iterator[Finding]:
    if not panel.suite.simulated:
        return
    limit, user = panel.simulator.turn_limit, f"The simulated user of {forecast.plan.name}"
    if limit is None or limit > MOST_TURNS:
        has = "no turn limit" if limit is None else f"a limit of {limit:,} turns"
        message = f"{user} has {has}: it is unlimited, and the cost has no ceiling."
        yield Finding(id="simulator-unlimited", message=message, fix=_CAP_THE_TURNS)
    elif limit == _DEFAULT_TURN_LIMIT:
        message = f"{user} may talk for {limit} turns, which is ADK's default."
        yield Finding(id="simulator-default-turns", message=message, fix=_CAP_THE_TURNS)
    elif limit == 0:
        message = f"{user} has a limit of 0 turns, so its cases run nothing and check nothing."
        yield Finding(id="no-cases", message=message, fix=_CAP_THE_TURNS)


def _skipped(_: Forecast, panel: Panel) -> Iterator[Finding]:
    paid = "The agent's calls are paid for all the same."
    for name, fault in panel.refused.items():
        message = f"ADK will skip {name} on every case: {fault}."
        yield Finding(id="metric-skipped", message=message, fix=f"Correct that field. {paid}")
    for (name, why), cases in panel.skipped.items():
        where = f"{counted(len(cases), 'case')} of {panel.suite.path}"
        message = f"ADK will skip {name} on {where}: {why}."
        yield Finding(
            id="metric-skipped", message=message, fix=f"Put that right, or drop the metric. {paid}"
        )


def _ignored_options(_: Forecast, panel: Panel) -> Iterator[Finding]:
    config = panel.suite.config_path or "the eval config"
    one_sample = {j.grader.name for j in panel.judges if j.rehearsal.takes_samples is False}
    for name, criterion in panel.suite.criteria.items():
        if name not in metrics.KNOWN:
            continue
        written = {to_snake(key): value for key, value in criterion.items()}
        options = written.get("judge_model_options")
        inside = {to_snake(key) for key in options} if isinstance(options, dict) else set()
        if name not in metrics.LOCAL:
            ignored = (inside | written.keys()) & {"num_samples", "judge_model"}
        else:
            ignored = (inside | written.keys()) & {"num_samples"} if name in one_sample else set()
            if misplaced := written.keys() & {"num_samples", "judge_model"} - ignored:
                yield Finding(
                    id="option-ignored",
                    message=f"ADK ignores {listed(sorted(misplaced))} beside the threshold of"
                    f" {name} in {config}, and uses its default.",
                    fix='Move it into "judge_model_options".',
                )
        if ignored:
            message = f"ADK ignores {listed(sorted(ignored))} for {name}, set in {config}."
            yield Finding(
                id="option-ignored", message=message, fix="Remove it: it changes nothing."
            )


def _judge_models(forecast: Forecast, panel: Panel) -> Iterator[Finding]:
    stage, config = forecast.stage, panel.suite.config_path or "the eval config"
    choose = 'Set "judge_model" under "judge_model_options".'
    defaults = [
        judge
        for judge in panel.judges
        if isinstance(judge.grader, Judge)
        and "judge_model" not in judge.grader.options.model_fields_set
    ]
    if defaults and not stage.what_if.judge_model:
        yield Finding(
            id="default-judge",
            message=f"{config} leaves {_metrics([j.grader.name for j in defaults])} to ADK's"
            f" default judge, {defaults[0].llm.model}, which may change with ADK.",
            fix=choose,
        )
    own = {clean_model_name(llm.model) for _, llm in stage.cast.snapshot.llm_agents()}
    if same := [judge for judge in panel.judges if clean_model_name(judge.llm.model) in own]:
        yield Finding(
            id="self-judge",
            message=f"The agent's own model, {same[0].llm.model}, judges"
            f" {_metrics([j.grader.name for j in same])} in {config}. Models favour their own"
            " answers.",
            fix=choose,
        )


def _metrics(names: Sequence[str]) -> str:
    return listed(names) if len(names) < 3 else counted(len(names), "metric")


def _missing_tools(forecast: Forecast) -> Iterator[Finding]:
    actors = forecast.stage.cast.actors.values()
    tools = {name for actor in actors for name in actor.tool_names}
    for suite in forecast.plan.suites:
        if missing := [name for name in expected_tools([suite]) if name not in tools]:
            hint = did_you_mean(missing[0], tools) if len(missing) == 1 else ""
            yield Finding(
                id="expected-tool-missing",
                message=f"{suite.path} expects {listed(missing)}, which the agent does not"
                f" have{hint}.",
                fix="Those cases will be paid for and fail. Correct the case, or the tool_filter.",
            )


def _hosted(forecast: Forecast) -> Iterator[Finding]:
    hosted = dict.fromkeys(name for panel in forecast.panels for name in panel.hosted)
    if hosted and not forecast.stage.cast.snapshot.has_vertex_project:
        yield Finding(
            id="no-vertex-project",
            message=f"Vertex AI runs {listed(hosted)}, and the agent's environment has no"
            " Vertex project.",
            fix="Set GOOGLE_CLOUD_PROJECT and GOOGLE_CLOUD_LOCATION, or drop the metric.",
        )


def _cache_bug(forecast: Forecast) -> Iterator[Finding]:
    """Seen on 2.10 to 2.17: the cached request has no instruction, which the eval then demands."""
    cast = forecast.stage.cast
    if cast.adk < (2, 18) and any(
        outcome.turns > 1 and any(call.role == "cache" for call in outcome.calls)
        for case in forecast.cases
        if not case.learned_from
        for outcome, _ in case.runs
    ):
        yield Finding(
            id="cache-fails-eval",
            message="With a ContextCacheConfig, this ADK fails a multi-turn case"
            " after paying for it, once a turn opens on a cached request.",
            fix="Evaluate the agent without its App's cache config.",
        )
