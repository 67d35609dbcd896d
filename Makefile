# Each target makes .venv first, from the versions in constraints.txt.

PYTHON ?= python3
# One process more than CI has cores, since many tests wait for a lease or a server.
PYTEST_ARGS ?= -n 3 --dist loadfile --no-loadscope-reorder
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
# The tests start many interpreters, each of which would compile the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-infrastructure lint format constraints

demo: .venv/.runtime
	TENFOLD_HOME=.demo $(BIN)/tenfold run examples/breast_cancer.yaml

test: .venv/.dev
	$(BIN)/pytest -m "not infrastructure" $(PYTEST_ARGS)

test-infrastructure: .venv/.dev
	$(BIN)/pytest -m infrastructure $(PYTEST_ARGS)

lint: .venv/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/.dev
	$(BIN)/ruff check --fix
	$(BIN)/ruff format

# Pins what a pyproject.toml has gained. To move every pin forward: make constraints UPGRADE=1
constraints: .venv/.dev
	$(INSTALL) uv
	.ci/constraints $(if $(UPGRADE),--upgrade)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else \
		"Tenfold needs Python 3.11 or later. Name one like this: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv || { rm -rf .venv; exit 1; }

# The build backend is installed here, since pip would not pin it in an isolated build.
.venv/.runtime: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing Tenfold in .venv; the first time takes a minute or two."
	$(INSTALL) hatchling editables
	$(INSTALL) --no-build-isolation --editable .
	@touch $@

.venv/.dev: .venv/.runtime
	$(INSTALL) --no-build-isolation --editable '.[dev]'
	@touch $@
