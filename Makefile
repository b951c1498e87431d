PYTHON ?= python3
BIN := .venv/bin
SCRIPT_PATH := PYTHONPATH=platform:trainables:tests
SERVERS := etcd kubernetes-client=1.34 kubernetes-server=1.34 minio-server postgresql=18

.PHONY: install demo test test-cluster soak scale costs bench bench-gpu lint

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev,server]"
	touch $@

.servers/installed:
	micromamba create --yes --quiet --prefix $(CURDIR)/.servers --channel conda-forge $(SERVERS)
	touch $@

demo: install
	$(BIN)/posetune run demo

test: install
	$(BIN)/pytest --numprocesses 2 --dist loadfile --ignore tests/cluster

test-cluster: install .servers/installed
	PATH="$(CURDIR)/.servers/bin:$$PATH" $(BIN)/pytest tests/cluster

soak: install
	$(SCRIPT_PATH) $(BIN)/python tests/cluster/soak.py

scale: install
	$(SCRIPT_PATH) $(BIN)/python tests/benchmarks/scale.py

costs: install
	$(SCRIPT_PATH) $(BIN)/python tests/benchmarks/costs.py

bench: install
	$(SCRIPT_PATH) $(BIN)/python -m benchmarks.bench $(ONLY)

# It needs no Ray and installs nothing, so that it runs in a GPU machine's own Python.
bench-gpu:
	COMPILED=1 $(SCRIPT_PATH) $(PYTHON) -m benchmarks.bench agreement embedding reconstruction

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
