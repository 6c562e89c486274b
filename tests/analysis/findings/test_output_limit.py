from tests.support.calls import make_call
from tests.support.findings import as_large_set, finding


def answer(thinking, output, finish="STOP", limit=1_000):
    return make_call(
        user=2_000, thinking=thinking, output=output, finish_reason=finish, max_output_tokens=limit
    )


def test_a_cut_off_answer_is_blamed_on_the_thinking():
    calls = [answer(980, 20, "MAX_TOKENS"), *(answer(100, 100) for _ in range(29))]
    found = finding("answer-cut-off", calls)
    assert found.message == (
        "1 of 30 answers (shop) was cut off at max_output_tokens (1,000): thinking took 980 tokens"
        " and left 20 for the answer. That call cost $0.0053."  # 2,000 at 0.75 and 1,000 at 3.75
    )
    assert found.saving_usd is None
    assert finding("near-output-limit", calls) is None


def test_without_thinking_or_a_known_limit_neither_is_mentioned():
    found = finding("answer-cut-off", [answer(0, 500, "MAX_TOKENS", limit=None)])
    assert "thinking" not in found.message + found.fix
    assert "None" not in found.message


def test_a_large_set_says_how_many_calls_were_looked_at():
    calls = [*(answer(1, 1) for _ in range(9)), answer(980, 20, "MAX_TOKENS")]
    found = finding("answer-cut-off", as_large_set(calls, recent=4))
    assert "1 of 4 answers" in found.message
    assert "latest 4 calls only" in found.message


def test_thinking_that_comes_close_to_the_limit_is_a_warning():
    calls = [answer(800, 50), answer(100, 100)]
    assert "85% of max_output_tokens (1,000)" in finding("near-output-limit", calls).message
    assert finding("answer-cut-off", calls) is None


def test_room_to_spare_a_long_answer_or_a_limit_apart_from_thinking_is_no_warning():
    calls = [answer(700, 90), answer(10, 900), answer(5_000, 10), answer(900, 50, limit=None)]
    assert finding("near-output-limit", calls) is None
