"""Every test starts in an empty project, with no credentials and no route to a real provider."""

import os
import signal
from pathlib import Path

import pytest

# LiteLLM downloads its price map on import unless told not to.
os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"

# A background job ignores Ctrl-C, and so would every child that a test interrupts.
signal.signal(signal.SIGINT, signal.default_int_handler)

_OUTSIDE_SETTINGS = ("GOOGLE_", "GEMINI_", "ANTHROPIC_", "OPENAI_", "OTEL_", "ADK_", "ADKPROF_")
_CORPUS = os.environ.get("ADKPROF_CORPUS")
_CORPUS_FOLDER = Path(_CORPUS).resolve() if _CORPUS else None


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    """The working directory: an empty project whose store is its own `.adkprof/`."""
    for name in list(os.environ):
        if name.startswith(_OUTSIDE_SETTINGS):
            monkeypatch.delenv(name)
    # A missing file ends Google's credential discovery before it can probe a metadata server.
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "no-credentials.json"))
    monkeypatch.setenv("NO_GCE_CHECK", "true")
    root = tmp_path / "project"
    (root / ".git").mkdir(parents=True)
    monkeypatch.chdir(root)
    before = dict(os.environ)
    yield root
    # Loading an agent loads its .env too.
    os.environ.clear()
    os.environ.update(before)


@pytest.fixture(scope="session")
def corpus():
    if _CORPUS_FOLDER is None:
        pytest.skip("ADKPROF_CORPUS is not set")
    return _CORPUS_FOLDER


@pytest.fixture
def provider(project, monkeypatch):
    """A loopback model provider, with a dummy key and every client's base URL pointed at it."""
    from tests.support.provider import LoopbackProvider

    with LoopbackProvider() as server:
        for name, value in server.environment().items():
            monkeypatch.setenv(name, value)
        yield server
