VERSION := $(shell cat .python-version)
BIN := .venv/bin
# The sample data are copied when relab is installed.
INSTALLED_FROM := .venv/python-$(VERSION) pyproject.toml $(wildcard sample_data/*.*)
NO_PYTHON := relab needs Python $(VERSION). Get it with 'uv python install $(VERSION)' or from \
	python.org, or name it with 'make PYTHON=PATH'

# The tests start Python many times, and modules are compiled only as they are used.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo kernels test lint

demo: .venv/installed
	@if [ -t 0 ] && [ -t 1 ]; then $(BIN)/relab --demo; else $(BIN)/relab --demo --batch; fi

kernels: .venv/installed-dev
	$(BIN)/python -m tests.compile

# Four processes for two cores, since many tests wait for the app, a signal or Slurm.
# As in the workers, glibc reuses the memory of arrays, which saves page faults.
test: kernels
	MALLOC_MMAP_THRESHOLD_=67108864 MALLOC_TRIM_THRESHOLD_=134217728 \
		$(BIN)/pytest --numprocesses=4 --dist=loadfile --no-loadscope-reorder

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# An environment that another Python made is replaced.
.venv/python-$(VERSION):
	"$(or $(shell scripts/find-python "$(PYTHON)"),$(error $(NO_PYTHON)))" -m venv --clear .venv
	@touch $@

.venv/installed: $(INSTALLED_FROM)
	$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/installed-dev: $(INSTALLED_FROM)
	$(BIN)/pip install --quiet --no-compile --editable ".[dev]"
	@touch .venv/installed $@
