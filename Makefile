PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test install lint

demo: install
	$(BIN)/pbrl teach pendulum --teacher oracle --labels 50

test: lint
	$(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal

lint: .venv/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/.installed

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@ .venv/.installed

$(BIN)/pip:
	$(PYTHON) -m venv .venv
