PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test lint scores files-speed meaning-scores mail-speed calendar-speed crashes dojo \
	app-speed screenshot mcp-speed memory-speed workbench misbehaving triage-scores idle \
	bench soak fuzz limits

# Opens the demo. With GOAL="…", runs that one job; ARGS passes options such as --provider.
demo: .venv/demo
	@$(BIN)/equerry demo $(ARGS) $${GOAL:+"$$GOAL"}

test: .venv/dev
	$(BIN)/pytest --numprocesses auto --dist loadfile --no-loadscope-reorder $(ARGS)

lint: .venv/dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# ARGS names some of them; see docs/performance.md.
bench: .venv/dev .venv/peer/installed
	$(BIN)/python -m tests.benchmarks $(ARGS)

soak limits: .venv/dev
	$(BIN)/python -m tests.faults.$@ $(ARGS)

fuzz: .venv/dev
	$(PIP) 'atheris~=3.0'
	$(BIN)/python -m tests.faults.fuzz $(ARGS)

scores: .venv/demo
	$(BIN)/equerry eval $(or $(ARGS),--provider embedded --half held_out)

files-speed: .venv/dev
	$(BIN)/python -m tests.benchmarks.files_scale $(ARGS)

meaning-scores: .venv/dev
	$(BIN)/python -m tests.benchmarks.paraphrases $(ARGS)

mail-speed: .venv/dev
	$(BIN)/python -m tests.benchmarks.mail_scale $(ARGS)

calendar-speed: .venv/dev
	$(BIN)/python -m tests.benchmarks.calendar_scale $(ARGS)

mcp-speed: .venv/dev
	$(BIN)/python -m tests.benchmarks.mcp_speed $(ARGS)

app-speed: .venv/dev
	$(BIN)/python -m tests.benchmarks.app_speed $(ARGS)

# The README's picture, from the demo with a real model. Needs `rsvg-convert`.
screenshot: .venv/dev
	$(BIN)/python -m tests.screenshot docs/app.png

memory-speed: .venv/dev
	$(BIN)/python -m tests.benchmarks.memory_scale $(ARGS)

triage-scores: .venv/dev
	$(BIN)/python -m tests.benchmarks.triage $(ARGS)

idle: .venv/dev
	$(BIN)/python -m tests.benchmarks.idle $(ARGS)

misbehaving: .venv/dev
	$(BIN)/python -m tests.benchmarks.misbehaving $(ARGS)

crashes: .venv/dev
	$(BIN)/python -m tests.benchmarks.crashes $(ARGS)

dojo: .venv/dev
	$(BIN)/python -m tests.benchmarks.dojo $(ARGS)

# DATA is the folder with WorkBench's tables; see docs/models.md.
workbench: .venv/dev
	$(BIN)/python -m tests.benchmarks.workbench $(DATA) $(ARGS)

.venv/demo .venv/dev: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing into .venv; the first time, this takes a minute or two."
	$(PIP) --editable '.[$(@F)]'
	@touch $@

# LangGraph gets an environment of its own, so that it changes nothing in ours.
.venv/peer/installed: | $(BIN)/python
	$(BIN)/python -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet langgraph==1.3.6 langgraph-checkpoint-sqlite==3.2.0
	@touch $@

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else \
		"Equerry needs Python 3.11 or newer. Name one, as in: make demo PYTHON=python3.12")'
	$(PYTHON) -m venv .venv || { rm -rf .venv; exit 1; }
