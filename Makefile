PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test lint bench

install: .venv/installed

.venv/installed: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@

demo: install
	$(BIN)/vqa-tf demo

test: install
	$(BIN)/pytest --numprocesses 2 --dist loadfile

# mypy cannot follow setuptools' folder mapping, so it reads a copy laid out as the wheel is.
lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	copy=$$(mktemp -d) && trap 'rm -rf "$$copy"' EXIT && \
	cp -r vqa_tf "$$copy" && cp -r cli data_prep exports "$$copy/vqa_tf" && cd "$$copy" && \
	"$(CURDIR)/$(BIN)/mypy" --config-file "$(CURDIR)/pyproject.toml" --cache-dir "$(CURDIR)/.mypy_cache" -p vqa_tf

bench: install
	$(BIN)/python -m pip install --quiet --requirement benchmarks/requirements.txt
	$(BIN)/python -m benchmarks $(if $(DATA),--data "$(DATA)") $(if $(CORPUS),--corpus "$(CORPUS)") $(if $(ONLY),--only "$(ONLY)")
