PYTHON ?= python3
BIN := .venv/bin
FLOORS := .venv/floors

.PHONY: demo test install lint floors

demo: install
	$(BIN)/pbrl teach pendulum --teacher oracle --labels 50

test: lint
	$(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal

lint: .venv/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# The tests, on the oldest versions that pyproject.toml allows. torch is left out: PyPI has its old ones only with CUDA.
floors: | $(BIN)/pip
	$(PYTHON) -m venv --clear $(FLOORS)
	sed -nE '/"torch/d; s/.*"([a-z0-9-]+)(\[.*\])?>=([0-9.]+).*/\1==\3/p' pyproject.toml > $(FLOORS)/pins.txt
	$(FLOORS)/bin/pip install --quiet --constraint constraints.txt --constraint $(FLOORS)/pins.txt --editable '.[dev]'
	$(FLOORS)/bin/pytest -n auto --maxprocesses 4 --dist worksteal

install: .venv/.installed

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@ .venv/.installed

$(BIN)/pip:
	$(PYTHON) -m venv .venv
