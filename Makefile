PYTHON ?= python3
VENV ?= .venv

.PHONY: demo test lint

# The demo needs only the core, so it gets a small environment of its own.
demo: $(VENV)-demo/.ready
	cd example_project && $(abspath $(VENV))-demo/bin/pytest --model-quality
	@printf '\nNow the same with a planted bug (BUG=log), which must fail:\n\n'
	cd example_project && { BUG=log $(abspath $(VENV))-demo/bin/pytest --model-quality -x; test $$? -eq 1; }

test: $(VENV)/.ready
	$(VENV)/bin/pytest -n 2

lint: $(VENV)/.ready
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/pyrefly check --python-interpreter-path $(VENV)/bin/python

$(VENV)-demo/.ready: pyproject.toml
	$(PYTHON) -m venv $(VENV)-demo
	$(VENV)-demo/bin/pip install --quiet --editable .
	touch $@

$(VENV)/.ready: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --editable '.[test,lint]'
	touch $@
