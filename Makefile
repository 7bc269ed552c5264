PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test quick lint install docs

demo: install  ## Train a model on the sample data, and tag a sentence.
	$(BIN)/seqvat train training_configs/nlu_cook.jsonnet -s out --force > /dev/null
	echo "how long do I boil two eggs" | $(BIN)/seqvat predict out - --output-format csv | tr , '\t'

test: install  ## Two one-thread workers are faster than one with two threads.
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2 --dist loadfile

quick: install  ## The tests that are not marked slow.
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2 --dist loadfile -m "not slow"

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: install  ## Regenerate the references of the commands, the components and Python.
	$(BIN)/python scripts/write_reference.py

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
