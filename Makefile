PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: demo test test-slow lint bench faults lock

demo: $(INSTALLED)
	$(BIN)/monitor demo

test: $(INSTALLED)
	$(BIN)/pytest -n auto --dist loadfile -m "not slow"

test-slow: $(INSTALLED)
	$(BIN)/pytest -n auto --dist loadfile -m slow

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(INSTALLED)
	$(if $(ONLY),,$(BIN)/python -m benchmarks.released)
	$(BIN)/python -m benchmarks.run $(ONLY)

faults: $(INSTALLED)
	$(BIN)/python -m tests.faults.killing 200

lock: $(INSTALLED)
	$(BIN)/uv pip compile --quiet pyproject.toml --python-version 3.11 --python-platform linux \
		--no-header --no-annotate -o requirements.lock

$(INSTALLED): pyproject.toml
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: set PYTHON.")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet $(PIP_OPTIONS) --editable '.[dev]'
	$(BIN)/python -m compileall -q monitor
	touch $@
