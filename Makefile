PYTHON ?= python3
BIN := .venv/bin
DEMO := build/demo
TOOL := $(abspath $(BIN))/gsgp-export

.PHONY: demo test lint clean

demo: .venv/.core
	@echo "Training on models/pump.csv, a synthetic test log of a pump."
	rm -rf $(DEMO) && mkdir -p $(DEMO) && cp models/pump.csv $(DEMO)
	cd $(DEMO) && $(TOOL) train --data pump.csv
	cd $(DEMO) && $(TOOL) show best.pkl
	cd $(DEMO) && $(TOOL) to-python best.pkl && $(TOOL) to-c best.pkl && $(TOOL) to-onnx best.pkl
	cd $(DEMO) && $(TOOL) predict best.onnx --data pump.csv --out predictions.csv
	@echo "The model, its exports and their predictions are in $(DEMO)."

test: .venv/.dev
	OMP_NUM_THREADS=1 $(BIN)/pytest -n auto

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

clean:
	rm -rf .venv build

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.core: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ .venv/.core
