import gzip
from types import SimpleNamespace

import pytest

from adkprof.errors import AdkprofError
from adkprof.tokens import vocabulary
from adkprof.tokens.count import count_text
from tests.tokens.bodies import FLASH


def test_gemini_takes_digits_one_at_a_time_and_openai_three():
    assert count_text("123456", model=FLASH) == 6
    assert count_text("123456", model="gpt-5") == 2


def test_long_text_counts_as_the_sum_of_its_words():
    assert count_text(" hello world" * 10_000, model="gpt-5") == 20_000


def test_a_special_token_in_a_users_text_is_plain_text():
    assert count_text("<|endoftext|>", model="gpt-5") > 1


@pytest.mark.parametrize("character", ["a", " ", "\n"], ids=repr)
def test_one_endless_word_is_counted(character):
    assert 0 < count_text(character * 1_000_000, model="gpt-5") < 1_000_000


def test_a_changed_vocabulary_file_is_refused(project, monkeypatch):
    (project / "data").mkdir()
    (project / "data" / "o200k_base.tiktoken.gz").write_bytes(gzip.compress(b"IQ== 0\n"))
    package = SimpleNamespace(origin=project / "__init__.py")
    monkeypatch.setattr(vocabulary, "find_spec", lambda _: package)

    with pytest.raises(AdkprofError, match="is not the o200k vocabulary"):
        vocabulary.count_tokens("text", "a pattern that is not loaded yet")
