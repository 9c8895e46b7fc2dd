# Each target does its own set-up, in .venv.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

# The older sets of versions that `test-versions` tries. Name a Python like this: make test-versions PYTHON_middle=...
VERSIONS := oldest middle
PYTHON_oldest ?= python3.11
PYTHON_middle ?= python3.12
PINS_oldest := ray==2.40.0 numba==0.66.0 numpy==1.26.0 pyarrow==17.0.0 pyzmq==25.1.2 msgpack==1.1.0 click==8.2.0 \
	rich==13.0.0 networkx==3.5
PINS_middle := ray==2.47.0 numba==0.67.0 numpy==2.2.6 pyarrow==21.0.0
QUICK_TESTS ?= tests/algorithms/test_pagerank.py tests/runtime/test_peers.py tests/vertex/test_released.py \
	tests/networkx_backend/test_networkx_suite.py 'tests/test_docs.py::test_the_code_runs[README.md]' \
	tests/io/test_saved_graphs.py tests/vertex/test_edges.py tests/api/test_isolation.py \
	tests/vertex/test_reading.py::test_only_what_may_be_read_is_copied tests/vertex/test_plans.py
# Most of the tests' time is compiling, on one core for each process. More processes than cores are slower.
PYTEST := -m pytest -q --numprocesses auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder

.PHONY: run test test-pairs test-versions test-differential lint bench
.SECONDARY:

run: $(VENV)/.has-cluster
	$(BIN)/bsp pagerank examples/ten_pages.txt --address local

test: $(VENV)/.has-test
	$(BIN)/python $(PYTEST) -m "not differential"

# The differential test, in which every two features meet.
test-pairs: $(VENV)/.has-test
	$(BIN)/python $(PYTEST) --dist load -m differential tests/differential

test-versions: $(VERSIONS:%=build/%/ready)
	for set in $(VERSIONS); do build/$$set/bin/python $(PYTEST) $(QUICK_TESTS) || exit; done

# About 700 programs, each in 20 settings. `make test-pairs` runs one seed, with 4 settings.
SEEDS ?= $(shell seq 1 20)
test-differential: $(VENV)/.has-test
	$(BIN)/python -m tests.differential --seeds $(SEEDS) --settings 20

lint: $(VENV)/.has-lint $(VENV)/.has-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	@# The next two read files without importing them, so they get the package as a wheel lays it out.
	rm -rf build/lint && mkdir -p build/lint && cp -R bsp build/lint/
	rm build/lint/bsp/algorithms.py && cp -R algorithms build/lint/bsp/
	cd build/lint && ../../$(BIN)/mypy --config-file ../../pyproject.toml --cache-dir ../../.mypy_cache
	cd build/lint && ../../$(BIN)/lint-imports --config ../../pyproject.toml

bench: $(VENV)/.has-bench
	$(BIN)/python -m benchmarks

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@

build/%/ready: pyproject.toml Makefile
	$(PYTHON_$*) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --editable '.[quick-test]' $(PINS_$*)
	touch $@
