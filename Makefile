PYTHON ?= python3
VENV := .venv
DEVELOP := VIRTUAL_ENV=$(abspath $(VENV)) $(VENV)/bin/maturin develop --quiet

export PATH := $(PATH):$(abspath $(VENV))/programs/bin

.PHONY: programs test lint format bench check demo compare report figures doctor

test: $(VENV)/test programs
	cargo test --locked
	cargo build --locked
	$(DEVELOP)
	$(VENV)/bin/pytest

lint: $(VENV)/test
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	$(VENV)/bin/ruff check
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/mypy
	$(DEVELOP)
	$(VENV)/bin/stubtest bloomgate._native --mypy-config-file pyproject.toml

format: $(VENV)/test
	cargo fmt --all
	$(VENV)/bin/ruff check --fix-only
	$(VENV)/bin/ruff format

check: test figures report

# `make report DATA=--synthetic` or `DATA="--data PATH"` needs no download.
demo compare report:
	cargo run --locked --release --quiet -- $@ $(DATA)

figures doctor:
	cargo run --locked --release --quiet -- $@

# `make bench ONLY="csv lines"` runs some of them.
bench: $(VENV)/bench programs
	cargo build --locked --release -p bloomgate-cli -p bloomgate-bench
	$(DEVELOP) --release
	$(VENV)/bin/python bench/run.py $(ONLY)

programs: | $(VENV)/bin/pip
	scripts/need "redis-server valkey-server" redis-server redis redis-server
	scripts/need java openjdk-17-jre-headless openjdk@17 openjdk=17
	scripts/need "chromium chromium-browser" chromium chromium

$(VENV)/bin/pip:
	$(PYTHON) -m venv $(VENV)
	$@ install --quiet --upgrade 'pip>=25.1'

# A dependency group of pyproject.toml.
$(VENV)/test $(VENV)/bench: pyproject.toml | $(VENV)/bin/pip
	$(VENV)/bin/pip install --quiet --group $(@F)
	touch $@
