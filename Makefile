# Each target does its own set-up, in .venv.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint bench

run: .venv/.has-cluster
	$(BIN)/bsp pagerank examples/ten_pages.txt --address local

test: .venv/.has-test
	$(BIN)/python -m pytest -q

lint: .venv/.has-lint .venv/.has-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	@# The next two read files without importing them, so they get the package as a wheel lays it out.
	rm -rf build/lint && mkdir -p build/lint && cp -R bsp build/lint/
	rm build/lint/bsp/algorithms.py && cp -R algorithms build/lint/bsp/
	cd build/lint && ../../$(BIN)/mypy --config-file ../../pyproject.toml --cache-dir ../../.mypy_cache
	cd build/lint && ../../$(BIN)/lint-imports --config ../../pyproject.toml

bench: .venv/.has-bench
	$(BIN)/python -m benchmarks

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@
