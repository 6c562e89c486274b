from tests.support.calls import make_call
from tests.support.findings import OUTPUT, finding

ID = "thinking-dominates"


def test_thinking_that_is_most_of_the_cost_is_priced_at_half():
    found = finding(ID, [make_call(user=1_000, output=100, thinking=900)])
    assert "75% of the cost" in found.message
    assert found.saving_usd == 450 * OUTPUT


def test_an_unpriced_model_is_judged_by_its_tokens():
    found = finding(ID, [make_call(user=1_000, thinking=3_000, model="home-made")])
    assert "75% of all tokens" in found.message
    assert found.saving_usd is None


def test_little_minor_or_merely_predicted_thinking_is_fine():
    assert finding(ID, [make_call(user=100, thinking=400)]) is None
    assert finding(ID, [make_call(user=20_000, thinking=2_000)]) is None
    assert finding(ID, [make_call(user=100, thinking=2_000, basis="predicted")]) is None
