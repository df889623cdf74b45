PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)
# The stages of paper/ run in that folder, where a relative path would mean another place.
override DSML_MIRROR := $(if $(wildcard $(DSML_MIRROR)),$(abspath $(DSML_MIRROR)),$(DSML_MIRROR))
export DSML_MIRROR

.PHONY: repro install test lint paper rivals bench

repro: install
	"$(BIN)/dvc" repro

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	"$(BIN)/pip" install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

test: install
	"$(BIN)/pytest" --numprocesses auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder

lint: install
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	"$(BIN)/lint-imports" --no-cache

paper: install
	cd paper && dvc repro

rivals: install
	"$(BIN)/python" -m benchmarks.rivals

bench: install
	"$(BIN)/pip" install --quiet --constraint constraints.txt --editable ".[bench]"
	"$(BIN)/python" -m benchmarks $(ONLY)
