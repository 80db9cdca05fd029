# Each target does its own set-up. A stamp in .venv keeps that from being repeated until the requirements change.
BIN := $(CURDIR)/.venv/bin
# Without a uv on PATH, one is installed into a directory of its own, by whichever Python there is.
UV := $(shell command -v uv || echo $(CURDIR)/.uv/bin/uv)
PYTEST := $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal
export PATH := $(BIN):$(PATH)

.PHONY: demo test test-all lint airflow java chromium

demo: .venv/core.stamp
	$(BIN)/jarua demo

test: .venv/dev.stamp java chromium
	$(PYTEST)

test-all: .venv/all.stamp java chromium
	$(PYTEST) -m ""

lint: .venv/dev.stamp
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

airflow: .venv/airflow.stamp java
	scripts/local-airflow.sh .airflow

java chromium:
	@scripts/need.sh $@

$(CURDIR)/.uv/bin/uv:
	@scripts/need.sh venv
	python3 -m venv .uv
	.uv/bin/pip install uv

.venv/pyvenv.cfg: .python-version | $(UV)
	$(UV) venv --clear .venv

EXTRAS_airflow := [airflow]
EXTRAS_dev := [airflow,dev]
EXTRAS_all := [airflow,dev,firefox,multilingual]

.venv/%.stamp: pyproject.toml constraints.txt .venv/pyvenv.cfg | $(UV)
	@echo "Installing jarua and its libraries into .venv. The first time, that is about 3 GB to fetch."
	$(UV) pip install --python .venv --compile-bytecode --constraint constraints.txt --editable '.$(EXTRAS_$*)'
	@touch $@
