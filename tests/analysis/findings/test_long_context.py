from decimal import Decimal

import pytest

from tests.support.calls import make_call
from tests.support.findings import as_large_set, finding

ID = "long-context"
PRO = "gemini-3.1-pro-preview"


@pytest.mark.parametrize("summed", [False, True])
def test_the_saving_is_what_the_higher_rate_added(summed):
    calls = [
        make_call(model=PRO, user=150_000),
        make_call(model=PRO, user=210_000, cached=100_000, output=1_000),
        make_call(model=PRO, user=300_000),
    ]
    found = finding(ID, as_large_set(calls, recent=1) if summed else calls)
    assert f"2 calls to {PRO} had a prompt of over 200,000 tokens" in found.message
    assert found.saving_usd == (410_000 * 2 + 100_000 * Decimal("0.2") + 1_000 * 6) / 10**6


def test_prompts_that_cross_only_in_sum_or_a_model_with_one_rate_are_fine():
    calls = [make_call(model=PRO, user=150_000), make_call(model=PRO, user=200_000)]
    assert finding(ID, [*calls, make_call(user=900_000)]) is None
