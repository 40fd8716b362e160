PYTHON ?= python3
BIN := .venv/bin
# The ends of the range in pyproject.toml. The newest has no compiled build, so both kinds are tested.
SQLGLOT_oldest := sqlglot==30.0.3 sqlglotc==30.0.3
SQLGLOT_newest := sqlglot==30.41.0

.PHONY: demo test test-sqlglot test-sqlglot-oldest test-sqlglot-newest lint bench contract docs

demo: .venv/.installed
	@$(BIN)/governance demo

test: .venv/.installed-dev
	$(BIN)/pytest -n auto --dist worksteal

test-sqlglot: test-sqlglot-oldest test-sqlglot-newest

# A folder on PYTHONPATH hides the whole of the pinned package, with its compiled modules.
test-sqlglot-oldest test-sqlglot-newest: test-sqlglot-%: .venv/.installed-dev
	rm -rf .venv/sqlglot-$*
	$(BIN)/python -m pip install --quiet --no-deps --target .venv/sqlglot-$* $(SQLGLOT_$*)
	PYTHONPATH=$(CURDIR)/.venv/sqlglot-$*$${PYTHONPATH:+:$$PYTHONPATH} $(BIN)/pytest tests/sql

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

bench: .venv/.installed-dev
	$(BIN)/python -m benchmarks

# The sandbox's contract tests, on a real project and so without the loopback guard: make contract PROJECT=my-scratch
contract: .venv/.installed-dev
	GOVERNANCE_CONTRACT_PROJECT=$(or $(PROJECT),$(error Set PROJECT)) \
	  $(BIN)/pytest --noconftest -o addopts= -rxX tests/sandbox/test_contract.py

# The pages that are made from the code.
docs: .venv/.installed
	$(BIN)/governance schema > docs/governance.schema.json
	$(BIN)/python tests/support/reference.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable .
	@touch $@

.venv/.installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@touch $@ .venv/.installed
