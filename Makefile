PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo docs lint test

demo: $(VENV)/installed
	$(BIN)/debategraph demo --overwrite

docs: $(VENV)/installed
	$(BIN)/sphinx-build --quiet --fail-on-warning --conf-dir docs . site

lint: $(VENV)/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: $(VENV)/installed
	$(MAKE) --jobs 2 docs lint
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2 --dist loadfile

$(VENV)/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet -c constraints.txt -e ".[dev]"
	touch $@
