PYTHON_VERSION := $(shell cat .python-version)
BIN := .venv/bin
PIP_INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
NO_EDITABLE_NOTICE := PYTHONWARNINGS="ignore:Editable installation"

.PHONY: install constraints demo test test-models test-wheel lint bench

install: .venv/installed

# A .venv counts as out of date unless its pip runs, and under the right Python.
ifeq ($(findstring python $(PYTHON_VERSION),$(shell $(BIN)/python -m pip --version 2>/dev/null)),)
.PHONY: .venv/pyvenv.cfg
endif

# PYENV_VERSION points pyenv's shims at the right Python, whichever one the shell has chosen.
.venv/pyvenv.cfg:
	@export PYENV_VERSION=$(PYTHON_VERSION); \
	for python in "$(PYTHON)" python$(PYTHON_VERSION) python3; do \
		case $$("$$python" --version 2>/dev/null) in "Python $(PYTHON_VERSION)."*) \
			echo "making .venv with $$python"; \
			rm -rf .venv && exec "$$python" -m venv .venv;; \
		esac; \
	done; \
	echo "vqa-tf needs Python $(PYTHON_VERSION); get it from python.org or with 'uv python install $(PYTHON_VERSION)'," \
		"and if it is not on the PATH, run 'make install PYTHON=/path/to/python$(PYTHON_VERSION)'." >&2; \
	exit 1

.venv/installed: .venv/pyvenv.cfg pyproject.toml constraints.txt
	$(PIP_INSTALL) pip
	$(NO_EDITABLE_NOTICE) $(PIP_INSTALL) --build-constraint constraints.txt --editable ".[dev]"
	touch $@

# It resolves in an empty environment, so that nothing else that .venv holds is listed.
constraints: .venv/pyvenv.cfg
	scratch=$$(mktemp -d) && trap 'rm -rf "$$scratch"' EXIT && \
	$(BIN)/python -m venv --upgrade-deps "$$scratch" && \
	$(NO_EDITABLE_NOTICE) "$$scratch/bin/python" -m pip install --quiet --editable ".[dev]" && \
	echo '# The tested versions, which `make install` takes. `make constraints` writes this file.' > "$$scratch/list" && \
	"$$scratch/bin/python" -m pip list --format freeze --exclude-editable >> "$$scratch/list" && \
	mv "$$scratch/list" constraints.txt

demo: install
	$(BIN)/vqa-tf demo

test: install
	$(BIN)/pytest --numprocesses 2 --dist loadfile

test-models: install
	$(BIN)/pytest tests/pretrained

test-wheel: install
	bash .ci/test-wheel

# mypy and import-linter cannot follow setuptools' folder mapping, so they read a copy laid out as the wheel is.
lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	copy=$$(mktemp -d) && trap 'rm -rf "$$copy"' EXIT && \
	cp -r vqa_tf "$$copy" && cp -r cli data_prep exports recipes "$$copy/vqa_tf" && cd "$$copy" && \
	"$(CURDIR)/$(BIN)/lint-imports" "$(CURDIR)/pyproject.toml" --no-cache --no-logo && \
	"$(CURDIR)/$(BIN)/mypy" --config-file "$(CURDIR)/pyproject.toml" --cache-dir "$(CURDIR)/.mypy_cache" -p vqa_tf

bench: install
	$(PIP_INSTALL) --requirement benchmarks/requirements.txt
	$(BIN)/python -m benchmarks $(if $(DATA),--data "$(DATA)") $(if $(CORPUS),--corpus "$(CORPUS)") $(if $(ONLY),--only "$(ONLY)")
