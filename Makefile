# Each target does its own set-up, in .venv.
PYTHON ?= python3
BIN := .venv/bin

# The sets of versions that `test-versions` tries. Name another Python like this: make test-versions PYTHON_newest=...
VERSIONS := oldest middle newest
PYTHON_oldest ?= python3.11
PYTHON_middle ?= python3.12
PYTHON_newest ?= python3.14
PINS_oldest := ray==2.40.0 numba==0.66.0 numpy==1.26.0 pyarrow==17.0.0 pyzmq==25.1.2
PINS_middle := ray==2.47.0 numba==0.67.0 numpy==2.2.6 pyarrow==21.0.0
QUICK_TESTS ?= tests/algorithms tests/graph tests/vertex tests/runtime/test_peers.py tests/runtime/test_transport.py

.PHONY: run test test-versions lint bench
.SECONDARY:

run: .venv/.has-cluster
	$(BIN)/bsp pagerank examples/ten_pages.txt --address local

test: .venv/.has-test
	$(BIN)/python -m pytest -q

test-versions: $(VERSIONS:%=build/%/ready)
	for set in $(VERSIONS); do build/$$set/bin/python -m pytest -q $(QUICK_TESTS) || exit; done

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

build/%/ready: pyproject.toml Makefile
	$(PYTHON_$*) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --editable '.[quick-test]' $(PINS_$*)
	touch $@
