PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: run test test-quick lint

run: $(INSTALLED) ## The exporter, on loopback
	$(BIN)/cudafloor serve --web.listen-address 127.0.0.1:10835

test: $(INSTALLED) ## Every test; the first run downloads about 8 GB of real CUDA packages
	$(BIN)/pytest

test-quick: $(INSTALLED) ## Those that download nothing and start no container
	$(BIN)/pytest -m "not slow"

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
