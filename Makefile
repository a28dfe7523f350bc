PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# How many processes pytest shares its tests among. With 0, it runs them itself.
WORKERS ?= 2
# Leave it empty to compile each dependency only when it is first imported.
PRECOMPILE ?= --compile-bytecode
# Where `test` notes each function's AWS calls, for `infra` to read.
RECORDING := build/recording
# The construct would keep its Lambda bundles in the user's own cache.
export FANLOG_BUNDLE_CACHE ?= $(CURDIR)/build/bundles

# Nothing that make starts may reach a real AWS account or report home.
OFFLINE := env -u AWS_PROFILE -u AWS_SESSION_TOKEN AWS_ACCESS_KEY_ID=test AWS_SECRET_ACCESS_KEY=test \
	AWS_DEFAULT_REGION=us-east-1 AWS_EC2_METADATA_DISABLED=true CDK_DISABLE_CLI_TELEMETRY=true \
	CDK_DISABLE_VERSION_CHECK=true JSII_SILENCE_WARNING_END_OF_LIFE_NODE_VERSION=20
# The tests start many processes, each of which would compile the project again.
unexport PYTHONDONTWRITEBYTECODE
PYTEST := $(OFFLINE) FANLOG_RECORDING="$(CURDIR)/$(RECORDING)" $(BIN)/pytest -p tests.rare_collections

.PHONY: setup demo dev test slow lint format lock

setup: $(VENV)/.installed

$(VENV)/.installed: requirements/dev.txt pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet "$$(grep '^uv==' requirements/dev.txt)"
	$(BIN)/uv pip install --quiet $(PRECOMPILE) --python $(BIN)/python -r requirements/dev.txt -e .
	touch $@

demo: setup
	@$(BIN)/fanlog demo

dev: setup
	@$(BIN)/fanlog dev

test: setup
	rm -rf $(RECORDING)
	$(PYTEST) -p tests.infra.recorder -n $(WORKERS) -m "not slow" tests/unit tests/integration tests/simulation \
		tests/live tests/compatibility

slow: setup
	$(PYTEST) -n $(WORKERS) -m slow tests/unit tests/integration tests/live

.PHONY: simulate mutants

SEEDS ?= 200
FIRST ?= 0

# SEEDS=1000 runs more, FIRST=5000 runs others, and SEED=17 replays one.
simulate: setup
	@$(OFFLINE) $(BIN)/python -m tests.simulation $(if $(SEED),--first $(SEED) --seeds 1,--first $(FIRST) --seeds $(SEEDS))

# MUTANT=grant runs only those with that word in their name.
mutants: setup
	@$(OFFLINE) $(BIN)/python -m tests.mutants "$(MUTANT)"

.PHONY: app deploy infra e2e

CDK := node_modules/.bin/cdk
NPM_CI := npm ci --silent --no-audit --no-fund --no-update-notifier

$(CDK): package.json package-lock.json
	$(NPM_CI)
	touch $@

# What cdk.json runs.
app: setup
	@JSII_SILENCE_WARNING_END_OF_LIFE_NODE_VERSION=20 $(BIN)/python -m infra.app

# The only target that uses your AWS credentials. ARGS go to the CDK CLI.
deploy: setup $(CDK)
	$(CDK) bootstrap $(ARGS)
	$(CDK) deploy $(ARGS)
	@echo "To see whether it works: $(BIN)/fanlog admin check (with --stack NAME if you set stackName)"

infra: setup
	test -d $(RECORDING) || $(MAKE) test
	$(PYTEST) tests/infra

e2e: setup $(CDK)
	$(PYTEST) tests/e2e

.PHONY: bench

# ARGS=--record also refreshes docs/performance.md and the capacity model's inputs.
bench: setup
	$(OFFLINE) $(BIN)/python -u -m tests.benchmarks $(ARGS)

.PHONY: browser chromium

# Playwright drives the system's Chromium, and downloads none of its own.
browser: setup chromium
	$(PYTEST) tests/browser

chromium:
	@if [ -n "$$FANLOG_CHROMIUM$$(command -v chromium || command -v chromium-browser || command -v google-chrome)" ]; then \
		true; \
	elif [ "$$(id -u)" = 0 ] && command -v apt-get >/dev/null; then \
		apt-get update -qq && DEBIAN_FRONTEND=noninteractive \
			apt-get install -y -qq --no-install-recommends chromium fonts-liberation; \
	else \
		echo "The browser tests need Chromium. Install it, or set FANLOG_CHROMIUM to its path." >&2; exit 1; \
	fi

.PHONY: typescript

TSC := examples/typescript/node_modules/.bin/tsc

$(TSC): examples/typescript/package.json examples/typescript/package-lock.json
	cd examples/typescript && $(NPM_CI)
	touch $@

typescript: setup $(TSC)
	$(PYTEST) tests/typescript

.PHONY: sns-clients terraform

SNS_CLIENTS := tests/sns_clients/node_modules/.package-lock.json

$(SNS_CLIENTS): tests/sns_clients/package.json tests/sns_clients/package-lock.json
	cd tests/sns_clients && $(NPM_CI)
	touch $@

sns-clients: setup $(SNS_CLIENTS)
	$(PYTEST) tests/sns_clients/test_sdks.py

build/tofu/bin/tofu:
	@command -v micromamba >/dev/null && \
		micromamba create -q -y -p "$(CURDIR)/build/tofu" -c conda-forge opentofu terraform-provider-aws || true

# Not in .ci/run, since the provider alone is a download of 300 MB.
terraform: setup build/tofu/bin/tofu
	@if [ -x build/tofu/bin/tofu ]; then $(PYTEST) tests/sns_clients/test_terraform.py; \
	else echo "Skipped: OpenTofu and its AWS provider are absent, and micromamba could not get them from conda-forge."; fi

.PHONY: test-3.13 package samples reference baselines

# conda-forge's build, where micromamba can fetch it. It is profile-optimized, and pyenv's by default is not.
build/python-%/bin/python:
	@command -v micromamba >/dev/null && \
		micromamba create -q -y -p "$(CURDIR)/build/python-$*" -c conda-forge python=$* pip || \
		echo "Going on without conda-forge's Python $*."

# Lambda's own Python: conda-forge's, or else the machine's.
test-3.13: setup build/python-3.13/bin/python
	@python=build/python-3.13/bin/python; \
	test -x $$python || \
		python=$$($(BIN)/python -c 'from fanlog.cdk.bundle import find_interpreter; print(find_interpreter("3.13") or "")'); \
	if [ -n "$$python" ]; then $(MAKE) test PYTHON="$$python" VENV=.venv-3.13 RECORDING=build/recording-3.13; \
	else echo "Skipped: this machine has no Python 3.13 and cannot get one."; fi

package: setup
	$(PYTEST) tests/package

samples: setup
	$(PYTEST) -n $(WORKERS) tests/docs

reference: setup
	$(BIN)/python -m scripts.api_reference > docs/api.md

# LABEL=name adds another snapshot of stored items, for a release that stores a new kind.
baselines: setup
	$(OFFLINE) $(BIN)/python -m tests.compatibility.record $(LABEL)
	FANLOG_EXTEND_BASELINE=1 $(PYTEST) tests/infra/test_upgrade.py

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	PYTHONPATH=. $(BIN)/lint-imports

format: setup
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

COMPILE := uv pip compile --quiet --universal --python-version 3.11 --no-annotate --custom-compile-command "make lock"

lock:
	$(BIN)/$(COMPILE) pyproject.toml --extra cdk --extra local --group dev -o requirements/dev.txt
	$(BIN)/$(COMPILE) --group lambda -c requirements/dev.txt -o sdk/fanlog/cdk/lambda.txt
