import pytest

from adkprof import record
from adkprof.errors import AdkprofError


def test_an_unknown_grouping_names_those_that_exist():
    with record() as run, pytest.raises(AdkprofError, match=r"'nonsense'; choose from agent, "):
        run.profile(by="nonsense")
