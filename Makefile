PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: demo test lint reports test-adk test-clickhouse test-release

demo: $(VENV)/.installed
	$(BIN)/adkprof demo

test: $(VENV)/.test
	$(BIN)/pytest -n auto -m "not clickhouse and not release" $(ARGS)

lint: $(VENV)/.test $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Dependency groups need pip 25.1.
$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q "pip>=25.1"
	$(BIN)/pip install -q -e .
	touch $@

$(VENV)/.test $(VENV)/.lint $(VENV)/.clickhouse: $(VENV)/.%: $(VENV)/.installed
	$(BIN)/pip install -q -e . --group $*
	touch $@
