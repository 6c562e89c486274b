from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

import pytest

from adkprof.prices.book import PriceBook
from tests.support.calls import FLASH, WHEN, make_call

DAY = WHEN.date()
NEW_YEAR = date(2027, 1, 1)
PRO = "gemini-3.1-pro-preview"


def million_in(book, **fields):
    cost = book.cost(make_call(prompt=1_000_000, **fields))
    return cost and cost.total


@pytest.mark.parametrize(
    ("tier", "dollars"),
    [
        ("standard", "0.75"),
        ("ON_DEMAND", "0.75"),
        ("flex", "0.375"),
        ("batch", "0.375"),
        ("priority", "1.35"),
        ("ON_DEMAND_PRIORITY", "1.35"),
    ],
)
def test_the_service_tier_sets_the_rate(book, tier, dollars):
    assert million_in(book, service_tier=tier) == Decimal(dollars)


def test_flex_halves_cache_reads_only_on_the_models_that_do_so(book):
    assert book.rates(FLASH, service_tier="flex", day=DAY).cached == Decimal("0.0375")
    assert book.rates(PRO, service_tier="flex", day=DAY).cached == Decimal("0.20")


def test_other_providers_tiers_come_from_their_listings(book):
    assert book.rates("gpt-5.4", service_tier="flex", day=DAY).input == Decimal("1.25")
    assert book.rates("claude-sonnet-4-6", service_tier="batch", day=DAY).input == Decimal("1.5")
    assert book.rates("claude-sonnet-4-6", service_tier="flex", day=DAY) is None


def test_an_unknown_tier_never_gets_the_standard_rate(book):
    cost = book.cost(make_call(user=1_000, output=10, searches=1, service_tier="felx"))
    assert (cost.total, cost.missing) == (Decimal("0.014"), ("service_tier",))


def test_a_call_is_priced_at_its_own_day_in_utc(book):
    assert million_in(book, at=datetime(2027, 1, 1, tzinfo=UTC)) == Decimal("1.50")
    in_tokyo = datetime(2027, 1, 1, 8, tzinfo=timezone(timedelta(hours=9)))
    assert million_in(book, at=in_tokyo) == Decimal("0.75")


def test_a_pinned_day_reprices_everything(book):
    for pinned in (PriceBook(on=NEW_YEAR), book.at(NEW_YEAR)):
        assert pinned.on == NEW_YEAR
        assert million_in(pinned) == pinned.rates(FLASH, day=DAY).input == Decimal("1.50")
    assert million_in(book) == Decimal("0.75")


def test_the_long_context_rate_goes_by_the_call_and_not_by_the_sum(book):
    assert book.cost(make_call(model=PRO, prompt=300_000, count=2)).total == Decimal("0.60")
    assert book.cost(make_call(model=PRO, prompt=200_000)).total == Decimal("0.40")
    long = make_call(model=PRO, prompt=200_001, output=1_000)
    assert book.cost(long).total == Decimal("0.800004") + Decimal("0.018")


@pytest.mark.parametrize(
    ("fields", "dollars"),
    [
        ({"backend": "vertex", "region": "global"}, "0.75"),
        ({"backend": "vertex", "region": "us-central1"}, "0.825"),
        ({"backend": "gemini", "region": "us-central1"}, "0.75"),
        ({"backend": "vertex", "region": "eu", "service_tier": "flex"}, "0.4125"),
        ({"backend": "vertex", "region": "eu", "at": datetime(2026, 6, 30, tzinfo=UTC)}, "0.75"),
        ({"backend": "vertex", "region": "eu", "model": "gemini-2.5-flash"}, "0.30"),
        ({"backend": "vertex", "region": "us-east5", "model": "claude-sonnet-4-6"}, "3.30"),
        ({"backend": "vertex", "region": "us-east5", "model": "claude-sonnet-4@20250514"}, "3"),
        (
            {"backend": "", "model": f"projects/p/locations/eu/publishers/google/models/{FLASH}"},
            "0.825",
        ),
    ],
)
def test_only_regional_vertex_endpoints_of_newer_models_cost_more(book, fields, dollars):
    assert million_in(book, **fields) == Decimal(dollars)


def test_vertex_keeps_the_rates_of_models_that_the_gemini_api_reroutes(book):
    def pro(**key):
        rates = book.rates("gemini-2.5-pro", day=DAY, **key)
        return rates.input, rates.output

    assert pro(backend="vertex") == (Decimal("1.25"), 10)
    assert pro(backend="vertex", context=200_001) == (Decimal("2.5"), 15)
    assert pro(backend="vertex", service_tier="batch") == (Decimal("0.625"), 5)
    assert pro(backend="gemini") == (Decimal("0.75"), Decimal("3.75"))
    assert book.rates("gemini-2.5-flash", backend="vertex", day=DAY).audio == 1


def test_rerouted_audio_costs_what_the_model_that_answers_charges(book):
    days = date(2026, 11, 30), date(2026, 12, 1)
    audio = [book.rates("gemini-2.5-flash", backend="gemini", day=day).audio for day in days]
    assert audio == [1, Decimal("0.3")]


def test_storage_rates_go_by_model_backend_and_day(book):
    assert book.rates(FLASH, backend="gemini", day=DAY).storage == Decimal("0.5")
    assert book.rates(FLASH, backend="gemini", day=NEW_YEAR).storage == 1
    assert book.rates(PRO, backend="vertex", day=DAY).storage == Decimal("4.5")


def test_the_model_that_answered_sets_the_price(book):
    assert million_in(book, requested_model="gemini-3.5-flash") == Decimal("0.75")


def test_the_outlook_has_the_next_price_change(book):
    change = book.outlook(FLASH, backend="gemini", day=DAY).change
    assert (change.day, change.rates.input) == (NEW_YEAR, Decimal("1.5"))
    assert book.outlook(FLASH, backend="gemini", day=NEW_YEAR).change is None
    assert book.outlook("gemini-2.5-pro", backend="vertex", day=date(2026, 6, 1)).change is None


def test_a_reroute_is_reported_and_changes_no_price(book):
    reroute = book.outlook("gemini-3.5-flash", backend="gemini", day=DAY).reroute
    assert (reroute.to, reroute.day) == ("gemini-3.6-flash", date(2026, 10, 8))
    assert book.outlook("gemini-3.5-flash", backend="vertex", day=DAY).reroute is None
    assert million_in(book, model="gemini-3.5-flash") == Decimal("1.50")


def test_retirements_are_reported_with_their_date_where_it_is_known(book):
    assert book.outlook("gemini-1.5-pro-002", day=DAY).retirement.day == date(2025, 9, 24)
    assert book.outlook("gemini-2.0-flash", day=DAY).retirement.day is None
    assert book.outlook(FLASH, day=DAY).retirement is None


@pytest.mark.parametrize(
    ("model", "backend", "explicit", "minimum"),
    [
        ("gemini-2.5-flash", "gemini", True, 2_048),
        (FLASH, "gemini", False, 4_096),
        (FLASH, "vertex", True, 4_096),
        (FLASH, "vertex", False, 6_144),
        ("gemini-flash-latest", "vertex", False, 6_144),
        ("gemini-3.6-flash", "vertex", False, 4_096),
        ("claude-sonnet-4-6", "anthropic", True, 1_024),
        ("llama3", "ollama", False, None),
    ],
)
def test_the_smallest_cacheable_prefix(book, model, backend, explicit, minimum):
    assert book.cache_minimum(model, backend=backend, explicit=explicit) == minimum


def test_a_hosted_metric_is_its_judges_at_assumed_sizes(book):
    safety = book.hosted_metric("safety_v1", DAY)
    # Ten calls at $0.30 and $2.50, of 500 in and 100 out, or of 3,000 and 3,000.
    assert (safety.calls, safety.low_usd, safety.high_usd) == (
        10,
        Decimal("0.004"),
        Decimal("0.084"),
    )
    assert (safety.prompt, safety.output) == ((500, 3_000), (100, 3_000))
    assert "does not publish" in safety.assumption
    assert book.hosted_metric("response_match_score", DAY) is None


def test_what_is_uploaded_to_a_hosted_metric_is_read_by_each_judge(book):
    name = "multi_turn_task_success_v1"
    bare, full = book.hosted_metric(name, DAY), book.hosted_metric(name, DAY, uploaded=100_000)
    assert bare.calls == 7
    assert full.low_usd - bare.low_usd == 2 * Decimal("0.2") + 5 * Decimal("0.05")


def test_threads_share_a_book():
    book = PriceBook()
    calls = [make_call(prompt=1_000, at=WHEN - timedelta(days=i % 50)) for i in range(400)]
    with ThreadPoolExecutor(8) as pool:
        assert sum(cost.total for cost in pool.map(book.cost, calls)) == Decimal("0.3")
