PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: install demo test lint pytest benchmark lock

install: $(INSTALLED)

# Python compiles what it imports, which is a small part of all that is installed.
$(INSTALLED): requirements.lock pyproject.toml .python-version
	$(PYTHON) -m venv --clear .venv
	$(BIN)/python -m pip install --quiet --no-deps --no-compile -r requirements.lock
	$(BIN)/python -m pip install --quiet --no-deps --editable .
	@touch $@

demo: $(INSTALLED)
	$(BIN)/anps train CartPole-v1

# Side by side, since mypy alone would leave all cores but one idle.
test: $(INSTALLED)
	@$(MAKE) --no-print-directory --jobs 2 lint pytest

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

pytest: $(INSTALLED)
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist worksteal

benchmark: $(INSTALLED)
	$(BIN)/python benchmarks/speed.py

# Needs uv.
lock:
	uv pip compile pyproject.toml --all-extras --group dev --universal --upgrade \
		--no-annotate --custom-compile-command "make lock" --quiet --output-file requirements.lock
