# Needs only Python 3.11+ and make. Everything is installed under .tools and .venv.
PYTHON ?= python3
BIN := .venv/bin
# Tests and benchmarks start many processes, and each would compile the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint test-slow bench bench-quick

demo: .venv/.installed
	$(BIN)/python examples/demo.py

test: .venv/.installed
	$(BIN)/pytest -n 4 --dist loadfile

test-slow: .venv/.installed
	$(BIN)/pytest -m slow

lint: .venv/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python -m tests.lint_imports

bench: .venv/.installed
	$(BIN)/python -m benchmarks --peers $(BENCHMARKS)

bench-quick: .venv/.installed
	$(BIN)/python -m benchmarks --quick $(BENCHMARKS)

.tools/bin/uv:
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet uv

.venv/.installed: pyproject.toml uv.lock .tools/bin/uv
	UV_SYSTEM_CERTS=1 .tools/bin/uv sync --quiet --locked --all-extras --compile-bytecode --python .tools/bin/python
	touch $@
