PYTHON ?= python3
BIN := .venv/bin
# The sample data are copied when relab is installed.
INSTALLED_FROM := pyproject.toml $(wildcard sample_data/*.*)

.PHONY: demo test lint

demo: .venv/installed
	@if [ -t 0 ] && [ -t 1 ]; then $(BIN)/relab --demo; else $(BIN)/relab --demo --batch; fi

test: .venv/installed-dev
	$(BIN)/pytest --numprocesses=2 --dist=worksteal

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: $(INSTALLED_FROM) | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/installed-dev: $(INSTALLED_FROM) | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[dev]"
	@touch .venv/installed $@
