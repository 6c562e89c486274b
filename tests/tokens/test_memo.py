from adkprof.tokens.memo import Memo, fingerprint


def test_a_memo_forgets_what_is_no_longer_used_and_keeps_what_is():
    memo = Memo(100)
    memo.put("in use", 1)

    for number in range(100_000):
        memo.put(number, number)
        assert memo.get("in use") == 1

    assert sum(memo.get(number) is not None for number in range(100_000)) <= 200


def test_equal_values_have_one_fingerprint_whether_or_not_they_share_strings():
    word = "shared"
    apart = {"a": "".join(["sha", "red"]), "b": "".join(["sh", "ared"])}

    assert fingerprint({"a": word, "b": word}) == fingerprint(apart) != fingerprint({"a": word})
