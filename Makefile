PYTHON ?= python3
BIN := .venv/bin
ARGS ?=
IN_TWO := -n 2 --dist loadfile --no-loadscope-reorder

.PHONY: demo test lint bench faults upgrades image-test versions manifests lock

demo: .venv/ready ## A real control plane, Argo CD and driftstamp on loopback
	exec $(BIN)/python -m tests.sandbox.demo $(ARGS)

test: .venv/ready ## Every test. They mostly wait for Argo CD, so two sandboxes run at once
	exec $(BIN)/python -m pytest $(or $(ARGS),$(IN_TWO))

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/ready ## driftstamp beside OPA, end to end, and the commands
	exec $(BIN)/python -m loadtest.bench $(ARGS)

faults: .venv/ready ## Concurrent edits through restarts, kills and rotation
	exec $(BIN)/python -m loadtest.faults $(ARGS)

upgrades: .venv/ready ## From release 0.1.0 with each Helm, under edits
	exec $(BIN)/python -m loadtest.upgrades

image-test: .venv/ready ## The image, run as the chart's Pod. Needs root, buildah, runc and debootstrap
	exec $(BIN)/python -m tests.image.check

KUBERNETES ?= 1.30.3 1.34.3
ARGOCD ?= 3.1.9 3.3.6 3.4.3
versions: .venv/ready ## The end-to-end tests on each pair of versions
	set -e; for k in $(KUBERNETES); do for a in $(ARGOCD); do \
	  echo "Kubernetes $$k, Argo CD $$a"; \
	  SANDBOX_KUBERNETES=$$k SANDBOX_ARGOCD=$$a $(BIN)/python -m pytest $(or $(ARGS),$(IN_TWO) tests/e2e); \
	done; done

manifests: .venv/ready ## Render deploy/install.yaml from the chart
	$(BIN)/python -m tests.sandbox.manifests

COMPILE := uv pip compile --quiet --universal --python-version 3.11 --generate-hashes --no-header --no-annotate
lock: ## Pin the dependencies again; needs uv
	$(COMPILE) pyproject.toml -o requirements.txt
	$(COMPILE) pyproject.toml --group dev -c requirements.txt -o requirements-dev.txt

.venv/ready: requirements-dev.txt pyproject.toml
	@echo "Installing Python packages into .venv"
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --require-hashes -r requirements-dev.txt
	$(BIN)/pip install --quiet --no-deps --editable .
	touch $@
