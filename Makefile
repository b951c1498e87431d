PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
SCRIPT_PATH := PYTHONPATH=platform:trainables:tests
# Two files at a time, the slow ones first. Threads that spin as they wait would starve each other.
PYTEST := OMP_NUM_THREADS=1 OMP_WAIT_POLICY=passive $(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder
SERVERS := etcd kubernetes-client=1.34 kubernetes-server=1.34 minio-server postgresql=18

.PHONY: install demo test test-how-to test-cluster soak scale memory costs bench bench-gpu lint

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt .python-version
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev,server]"
	touch $@

.servers/installed:
	micromamba create --yes --quiet --prefix $(CURDIR)/.servers --channel conda-forge $(SERVERS)
	touch $@

demo: install
	$(BIN)/posetune run demo

test: install
	$(PYTEST) --ignore tests/how_to --ignore tests/cluster

test-how-to: install
	$(PYTEST) tests/how_to

test-cluster: install .servers/installed
	PATH="$(CURDIR)/.servers/bin:$$PATH" $(PYTEST) tests/cluster

soak: install .servers/installed
	PATH="$(CURDIR)/.servers/bin:$$PATH" $(SCRIPT_PATH) $(BIN)/python tests/cluster/soak.py $(ONLY)

scale: install
	$(SCRIPT_PATH) $(BIN)/python tests/benchmarks/scale.py

memory: install
	$(SCRIPT_PATH) $(BIN)/python -m benchmarks.memory

costs: install
	$(SCRIPT_PATH) $(BIN)/python tests/benchmarks/costs.py

bench: install
	$(SCRIPT_PATH) $(BIN)/python -m benchmarks.bench $(ONLY)

# It needs no Ray and installs nothing, so that it runs in a GPU machine's own Python.
bench-gpu:
	COMPILED=1 $(SCRIPT_PATH) python3 -m benchmarks.bench agreement embedding reconstruction

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
