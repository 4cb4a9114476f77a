PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test lint bench soak

install: .venv/.runtime

demo: .venv/.test
	@$(BIN)/python -m tools.demo

test: .venv/.test
	$(BIN)/python -m pytest -q -n 4

lint: .venv/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/shellcheck scripts/*.sh tools/*.sh .ci/run
	$(BIN)/zizmor --offline --quiet .github examples/*.yml

bench: .venv/.test
	@$(BIN)/python -m tools.bench $(ARGS)

soak: .venv/.test
	@$(BIN)/python -m tools.soak $(ARGS)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or newer is needed: try make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/.runtime: setup.cfg | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/.test .venv/.lint: .venv/.%: setup.cfg | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[$*]'
	@touch $@
