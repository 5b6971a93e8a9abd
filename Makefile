# pjsua2 has wheels up to Python 3.12.
PYTHON ?= $(shell for each in python3.12 python3.11 python3; do $$each -c '' 2>/dev/null && echo $$each && break; done)
BIN := .venv/bin

.PHONY: demo test check install lock

demo: install
	@$(BIN)/portero demo

# Calls in real time run apart from the heavy tests.
test: install
	$(BIN)/pytest -n 2 --dist worksteal -m 'not live'
	$(BIN)/pytest -n 8 --dist worksteal -m live

check: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/installed

.venv/installed: pyproject.toml requirements.lock
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --requirement requirements.lock
	$(BIN)/pip install --quiet --no-deps --editable .
	touch $@

lock:  # needs uv
	uv pip compile pyproject.toml --extra dev --universal --python-version 3.11 \
		--no-header --no-annotate --output-file requirements.lock
