PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
PYTEST = $(BIN)/pytest -n auto --dist worksteal

.PHONY: demo test lint reports test-adk test-clickhouse test-release

demo: $(VENV)/.installed
	$(BIN)/adkprof demo

test: $(VENV)/.test
	$(PYTEST) -m "not clickhouse and not release" $(ARGS)

lint: $(VENV)/.test $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The picture needs chromium on PATH.
reports: $(VENV)/.test
	$(BIN)/python reports/make.py
	$(BIN)/python reports/picture.py reports/profile.html reports/profile.png

test-clickhouse: $(VENV)/.test $(VENV)/.clickhouse
	$(BIN)/pytest -m clickhouse tests/test_clickhouse.py

test-release: $(VENV)/.test
	$(PYTEST) tests/test_release.py

# The tests that face ADK, on another install of it: make test-adk ADK="google-adk[eval]==1.40.0"
ADK_TESTS = tests/backends tests/capture tests/snapshot tests/estimate tests/jobs \
	tests/importers/test_real_files.py tests/analysis/findings/test_recorded.py \
	tests/test_pytest_plugin.py $(addprefix tests/cli/test_,audit.py demo.py estimate.py \
	profile.py pytest_estimate.py run.py snapshot.py)

test-adk:
	$(PYTHON) -m venv --clear .venv-adk
	.venv-adk/bin/pip install -q "pip>=25.1"
	.venv-adk/bin/pip install -q -e . --group adk-test "$(ADK)"
	.venv-adk/bin/pytest -n auto --dist worksteal $(ADK_TESTS)

# Dependency groups need pip 25.1.
$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q "pip>=25.1"
	$(BIN)/pip install -q -e .
	touch $@

$(VENV)/.test $(VENV)/.lint $(VENV)/.clickhouse: $(VENV)/.%: $(VENV)/.installed
	$(BIN)/pip install -q -e . --group $*
	touch $@
