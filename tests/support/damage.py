"""Seeded property tests of readers: damaged documents, and a cap on what reading one may take."""

import copy
import resource
import signal
import sys
from contextlib import contextmanager

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

MOST_CPU_SECONDS = 30  # the first example imports ADK
MOST_MB = 500

_VALUES = st.recursive(
    st.sampled_from([None, True, -1, 0, 2, 7, 10**6, 10**30, 0.5, float("nan"), float("inf")])
    | st.sampled_from(["", "\ud800", "user", "model", "²", "0x"])
    | st.sampled_from(["[1]", '{"contents": 1}', '[{"parts": [{}]}]'])
    | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2)
    ),
    max_leaves=3,
)


def seeded(examples=150):
    """With no deadline, which would go by the clock of a busy machine. See `bounded`."""
    checks = list(HealthCheck)
    return settings(
        derandomize=True, max_examples=examples, deadline=None, suppress_health_check=checks
    )


@st.composite
def damaged(draw, document, most=3):
    """A copy with up to `most` of its values, at any depth, replaced."""
    holder = [copy.deepcopy(document)]
    for _ in range(draw(st.integers(1, most))):
        places = list(_places(holder))
        parent, key = places[draw(st.integers(0, 10**6)) % len(places)]
        parent[key] = draw(_VALUES)
    return holder[0]


@contextmanager
def bounded():
    """Fails a block that spins, or that raises the peak memory of the process too far."""
    before = _peak_mb()
    handler = signal.signal(signal.SIGPROF, lambda *_: pytest.fail("it took too much CPU"))
    signal.setitimer(signal.ITIMER_PROF, MOST_CPU_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, handler)
    assert _peak_mb() - before < MOST_MB


def assert_done_or_one_line(result):
    assert result.exit_code == 0 or (result.exit_code, result.stderr.count("\n")) == (1, 1)


def _places(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        if isinstance(item, dict | list):
            yield from _places(item)
        yield value, key


def _peak_mb():
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (1e6 if sys.platform == "darwin" else 1e3)
