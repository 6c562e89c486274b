from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from adkprof.errors import AdkprofError
from adkprof.settings import load_project, store_folder
from tests.support.damage import bounded, seeded

OWN = 'agent = "shop"\nkeep_tools = "run"\n[tiers.gate]\nevals = ["a.json"]\nmax_usd = 0.1\n'
SHARED = "[tool.adkprof]\n" + OWN.replace("[tiers", "[tool.adkprof.tiers")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("adkprof.toml", OWN),
        ("pyproject.toml", SHARED),
        ("adkprof.toml", SHARED),
        ("adkprof.toml", "\ufeff" + OWN.replace("\n", "\r\n")),
    ],
)
def test_settings_are_found_from_a_subfolder_however_they_were_saved(project, name, text):
    (project / name).write_bytes(text.encode())
    (project / "shop").mkdir()
    found = load_project(project / "shop")
    assert (found.root, found.agent(None), found.settings.keep_tools) == (project, "shop", ("run",))
    assert found.tier("gate").max_usd == Decimal("0.1")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("keep_tool = []", r"unknown key 'keep_tool' \(did you mean 'keep_tools'\?\)"),
        (
            "[tiers.gate]\nmax-usd = 1",
            r"tiers.gate: unknown key 'max-usd' \(did you mean 'max_usd'",
        ),
        ("[tiers.gate]\nruns = 0", "tiers.gate.runs: Input should be greater"),
        ("[tiers.gate]\nmax_usd = nan", "tiers.gate.max_usd: Input should be a finite number"),
        ("agent = shop", "not valid TOML: .*line 1"),
        ("x = " + "[" * 100_000, "nested too deeply|not valid TOML"),
        ("#" * 1_000_001, "larger than the limit of 1 MB"),
    ],
    ids=range(7),
)
def test_a_mistake_is_named_with_its_file(project, text, cause):
    (project / "adkprof.toml").write_text(text)
    with pytest.raises(AdkprofError, match=f"adkprof.toml: ({cause})"):
        load_project()


def test_settings_in_two_places_are_refused(project):
    (project / "adkprof.toml").write_text(OWN)
    (project / "pyproject.toml").write_text(SHARED)
    with pytest.raises(AdkprofError, match="keep one"):
        load_project()


def test_the_store_is_in_the_projects_root_unless_moved_or_off(project, monkeypatch):
    (project / "deep").mkdir()
    assert store_folder(project / "deep") == project / ".adkprof"
    monkeypatch.setenv("ADKPROF_STORE", "elsewhere")
    assert store_folder() == project / "elsewhere"
    monkeypatch.setenv("ADKPROF_STORE", "OFF")
    assert store_folder() is None
    monkeypatch.setenv("ADKPROF_STORE", "~no-such-user/runs")
    with pytest.raises(AdkprofError, match="ADKPROF_STORE=~no-such-user"):
        store_folder()


KEYS = [
    "agent",
    "prices",
    "tiers",
    "tiers.a",
    "tiers.a.runs",
    "tiers.a.evals",
    "tool",
    "tool.adkprof",
]
VALUES = ["1", "-1.5", "inf", '"x"', "[]", "[1]", "{}", "true", "2026-01-01", "[{a=1}]"]
lines = st.lists(st.tuples(st.sampled_from(KEYS), st.sampled_from(VALUES)).map(" = ".join))


@seeded()
@given(st.binary() | lines.map(lambda each: "\n".join(each).encode()))
@bounded()
def test_any_file_gives_settings_or_one_line(project, content):
    (project / "adkprof.toml").write_bytes(content)
    try:
        assert load_project().root == project
    except AdkprofError as error:
        assert "adkprof.toml" in str(error)
        assert "\n" not in str(error)
