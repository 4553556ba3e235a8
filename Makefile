PYTHON ?= python3
BIN = .venv/bin
PYTEST = OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE= \
	$(BIN)/pytest -q -n auto --maxprocesses 8 --dist worksteal
SLURM = slurmctld slurmd slurm-client munge iproute2

.PHONY: install demo test test-slow lint docs test-cluster test-kills test-versions test-long test-notebooks notebooks

install: .venv/with-core

demo: .venv/with-core
	$(BIN)/mcflow run workflows/demo.toml -o results/demo.zarr

test: .venv/with-test
	$(PYTEST)

test-slow: .venv/with-test
	$(PYTEST) -m slow

lint: .venv/with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/with-docs
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env docs site

# As root, on Debian or Ubuntu. The services run in network namespaces that lead nowhere else.
test-cluster: .venv/with-test-cluster
	dpkg -s $(SLURM) >/dev/null 2>&1 || { apt-get update && \
		DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends $(SLURM); }
	unshare --net sh -c 'ip link set lo up && ip address add 127.0.0.2/8 dev lo && \
		exec $(BIN)/pytest -q -m cluster tests/clusters'

test-notebooks: .venv/with-notebooks
	PATH=$(CURDIR)/$(BIN):$$PATH pytest -q -n 2 -m notebooks tests/test_notebooks.py

test-kills: .venv/with-test
	$(BIN)/python -m tests.store.kills 1000

test-versions:
	$(PYTHON) -m tests.versions

test-long: .venv/with-test
	$(BIN)/python -m tests.long

notebooks: .venv/with-notebooks
	PATH=$(CURDIR)/$(BIN):$$PATH jupyter-execute --inplace notebooks/*.ipynb
	$(BIN)/python -m docs.pictures

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/with-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.$(if $(filter core,$*),,[$*])'
	@touch $@
