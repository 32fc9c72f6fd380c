PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: demo test lint

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

demo: $(READY)
	mkdir -p build
	$(BIN)/venire vote examples/reviews.csv -q "What is the sentiment of the review?" \
		--options positive,negative -o build/verdicts.csv
	$(BIN)/venire ask "Should a team of five move to a four-day week?" -o build/deliberation.html

test: $(READY)
	$(BIN)/pytest -q

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
