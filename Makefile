PYTHON ?= python3
VENV := .venv

.PHONY: test lint format bench

test: $(VENV)/test
	cargo test --locked
	cargo build --locked
	$(VENV)/bin/pytest

lint: $(VENV)/test
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	$(VENV)/bin/ruff check
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/mypy

format: $(VENV)/test
	cargo fmt --all
	$(VENV)/bin/ruff check --fix-only
	$(VENV)/bin/ruff format

# `make bench ONLY="csv lines"` runs some of them.
bench: $(VENV)/bench
	cargo build --locked --release -p bloomgate-cli -p bloomgate-bench
	$(VENV)/bin/python bench/run.py $(ONLY)

$(VENV)/bin/pip:
	$(PYTHON) -m venv $(VENV)
	$@ install --quiet --upgrade 'pip>=25.1'

# A dependency group of pyproject.toml.
$(VENV)/test $(VENV)/bench: pyproject.toml | $(VENV)/bin/pip
	$(VENV)/bin/pip install --quiet --group $(@F)
	touch $@
