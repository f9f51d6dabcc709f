PYTHON ?= $(firstword $(shell command -v python$$(cat .python-version)) python3)
VENV ?= .venv
TORCH ?= torch==2.16.0
BIN := $(VENV)/bin
READY := $(VENV)/.ready
ONE_THREAD := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1
PYTEST := $(ONE_THREAD) $(BIN)/python -m pytest

.PHONY: help setup reproduce reproduce-quick retry lab test test-slow test-frameworks test-browser test-installed \
	lint bench lock clean

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  %-16s %s\n", $$1, $$2}' Makefile

setup: $(READY) ## Build .venv from requirements.lock; the other targets do so when needed

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 14) and "xaikit needs Python 3.14+: set PYTHON=")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet "$$(grep '^uv==' requirements.lock)"

$(READY): pyproject.toml requirements.lock | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(VENV) --compile-bytecode --constraint requirements.lock -e '.[dev,dice]'
	@touch $@

# Runs

VARIANTS := $(patsubst params/%.yaml,%,$(wildcard params/*/*.yaml))
SOURCES := $(shell find xaikit -name '*.py' -o -name '*.html' -o -name '*.csv')
SKIPPED := $(patsubst %/skipped.txt,%/run.json,$(wildcard outputs/*/*/skipped.txt outputs-quick/*/*/skipped.txt))
NOTEBOOK = notebooks/$(patsubst %/,%,$(dir $*)).ipynb
# A stamp named after the XAIKIT_* variables: naming a data file makes a new one, so skipped runs are tried again.
DATA_SETTINGS := $(foreach name,$(sort $(filter XAIKIT_%,$(.VARIABLES))),$(name)=$(value $(name)))
DATA_STAMP := outputs/.data-$(firstword $(shell echo '$(subst ','\'',$(DATA_SETTINGS))' | cksum))

reproduce: outputs/index.html ## Run every notebook variant that is out of date; -j2 runs two at a time
reproduce-quick: outputs-quick/index.html ## The same from fewer rows, into outputs-quick/
retry: $(SKIPPED) ## Try again the runs that were skipped for lack of data
.PHONY: $(if $(filter retry,$(MAKECMDGOALS)),$(DATA_STAMP))

outputs/index.html: $(VARIANTS:%=outputs/%/run.json)
outputs-quick/index.html: $(VARIANTS:%=outputs-quick/%/run.json)
outputs/index.html outputs-quick/index.html:
	@$(BIN)/xaikit index $(@D)

$(SKIPPED): $(DATA_STAMP)
$(DATA_STAMP):
	@mkdir -p $(@D) && rm -f $(@D)/.data-* && touch $@

.SECONDEXPANSION:
.PRECIOUS: outputs/%/run.json outputs-quick/%/run.json
outputs/%/run.json: params/%.yaml $$(NOTEBOOK) $(SOURCES) $(READY) | $(DATA_STAMP)
	@$(BIN)/xaikit run $(NOTEBOOK) --params $< --skip-unavailable
outputs-quick/%/run.json: params/%.yaml $$(NOTEBOOK) $(SOURCES) $(READY) | $(DATA_STAMP)
	@$(BIN)/xaikit run $(NOTEBOOK) --params $< --skip-unavailable --quick

lab: $(READY) ## Open JupyterLab, on loopback and behind its token
	$(BIN)/jupyter lab $(ARGS)

# Checks

test: $(READY) ## The tests, every notebook with small parameters included
	$(PYTEST) -n 2 --dist worksteal $(ARGS)

test-slow: $(READY) ## The long tests
	$(PYTEST) -n 2 --dist worksteal -m 'slow and not frameworks' $(ARGS)

# pip, not uv: it follows pip's settings, which is how one picks PyTorch's CPU build.
$(VENV)/.frameworks: $(READY)
	$(BIN)/python -m pip install --quiet --constraint requirements.lock '$(TORCH)' keras
	@touch $@

test-frameworks: $(VENV)/.frameworks ## Install PyTorch and Keras, and test their models
	KERAS_BACKEND=torch $(PYTEST) -m frameworks $(ARGS)

test-browser: $(READY) ## Move the sliders in JupyterLab; needs Chromium on PATH, or CHROMIUM=
	$(PYTEST) -m browser tests/browser $(ARGS)

test-installed: $(READY) ## Use the package from a wheel and from a git URL, outside the checkout
	$(PYTEST) -m installed tests/installed $(ARGS)

lint: $(READY) ## ruff, mypy and the import rules
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo --no-cache

$(VENV)-bench/.peers: pyproject.toml requirements.lock
	$(MAKE) --no-print-directory setup VENV=$(@D)
	$(@D)/bin/uv pip install --quiet --python $(@D) --compile-bytecode --no-deps --group peers
	@touch $@

bench: $(VENV)-bench/.peers ## Time each method beside its peers; ARGS=--quick for a smoke run
	@for script in benchmarks/*.py; do $(ONE_THREAD) $(<D)/bin/python $$script $(ARGS) || exit; done

lock: | $(BIN)/uv ## Bring requirements.lock up to date with pyproject.toml
	$(BIN)/uv pip compile --quiet --universal --python-version 3.14 --extra dev --extra dice --extra keras \
		--no-annotate --custom-compile-command 'make lock' --output-file requirements.lock pyproject.toml $(ARGS)

clean: ## Remove outputs/, outputs-quick/ and the caches; .venv stays
	rm -rf outputs outputs-quick dist .*_cache .hypothesis
	find xaikit tests -name __pycache__ -prune -exec rm -rf {} +
