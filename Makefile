# Each target sets up what it needs in .venv.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint wheel-test

demo: .venv/base-installed
	$(BIN)/cubespot demo

test: .venv/dev-installed
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The wheel, with no extras, in a clean environment outside the checkout.
wheel-test: .venv/dev-installed
	set -e; away=$$(mktemp -d); trap 'rm -rf "$$away"' EXIT; \
	$(BIN)/python -m build --outdir "$$away" . > /dev/null; \
	cd "$$away"; $(PYTHON) -m venv env; env/bin/pip install --quiet cubespot-*.whl; \
	env/bin/cubespot demo --out demo; test -s demo/report.html; \
	env/bin/cubespot train --help > /dev/null; \
	env/bin/cubespot demo objects 2>&1 | grep 'pip install'

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/base-installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/dev-installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@
