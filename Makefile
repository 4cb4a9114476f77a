PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test lint bench soak nights slurm live lock

install: .venv/.runtime

demo: .venv/.test
	@$(BIN)/python -m tools.demo

# Without saved bytecode, each of the four workers would compile every test again.
test: .venv/.test
	PYTHONDONTWRITEBYTECODE= $(BIN)/python -m pytest -q -n 4 --dist worksteal

lint: .venv/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/shellcheck scripts/*.sh tools/*.sh examples/*.sh .ci/run
	$(BIN)/zizmor --offline --quiet action.yml .github examples/*.yml

bench: .venv/.test .venv/.bench
	@$(BIN)/python -m tools.bench $(ARGS)

soak: .venv/.test
	@$(BIN)/python -m tools.soak $(ARGS)

nights: .venv/.test
	@$(BIN)/python -m tools.nights

slurm: .venv/.test
	@$(BIN)/python -m tools.slurm

live: .venv/.runtime
	@$(BIN)/python -m tools.live $(ORG) $(ARGS)

lock: .venv/.lock
	cd requirements && CUSTOM_COMPILE_COMMAND='make lock' ../$(BIN)/pip-compile --quiet --generate-hashes \
		--allow-unsafe --strip-extras --no-emit-index-url --no-emit-options $(ARGS) worker.in

# A .venv is built again unless its pip starts, and is its own. That fails after the system's
# Python is upgraded, and after the clone is moved or copied.
ifeq ($(shell PYTHONPATH= $(BIN)/pip --version 2>/dev/null | grep -F " from $$(cd -P ./.venv 2>/dev/null && pwd)/"),)
.PHONY: .venv/pyvenv.cfg
endif

.venv/pyvenv.cfg:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or newer is needed: try make PYTHON=python3.11")'
	@[ ! -L .venv ] || rm .venv
	$(PYTHON) -m venv --clear .venv

.venv/.runtime: setup.cfg .venv/pyvenv.cfg
	$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/.test .venv/.lint .venv/.bench .venv/.lock: .venv/.%: setup.cfg .venv/pyvenv.cfg
	$(BIN)/pip install --quiet --editable '.[$*]'
	@touch $@
