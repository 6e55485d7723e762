PYTHON ?= python3
VENV ?= .venv
CONSTRAINTS ?= constraints.txt
BIN := $(VENV)/bin

.PHONY: demo test test-slow test-oldest lint bench which-scheme studies

demo: $(VENV)/ready
	$(BIN)/netsim run quickstart --out out/quickstart

test: $(VENV)/ready
	$(BIN)/pytest -n auto

test-slow: $(VENV)/ready
	$(BIN)/pytest -m slow -n auto --dist loadfile

# Pins each dependency to its lower bound in pyproject.toml.
test-oldest: out/oldest.txt
	$(MAKE) test VENV=.venv-oldest CONSTRAINTS=$<

out/oldest.txt: pyproject.toml
	mkdir -p out
	sed -n '/^dependencies/,/^dask/s/^[^"]*"\([a-z0-9.-]*\)[^>]*>=\([0-9.]*\).*/\1==\2/p' $< > $@

lint: $(VENV)/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/ready
	$(BIN)/python -m benchmarks

which-scheme: $(VENV)/ready
	$(BIN)/python analysis/which_scheme.py

studies: which-scheme
	$(BIN)/python analysis/winner_map.py
	$(BIN)/python analysis/tuning.py
	$(BIN)/python analysis/round_trips.py
	$(BIN)/python analysis/inl_paper.py
	$(BIN)/python analysis/gatta_paper.py

$(VENV)/ready: pyproject.toml $(CONSTRAINTS)
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint $(CONSTRAINTS) --editable '.[dask,transformers,dev]'
	$(BIN)/python -m compileall -q netsim
	touch $@
