# Each target installs what it needs into .tools/. docs/development.md has the details.

SHELL := bash
CARGO ?= cargo
PYTHON ?= python3
DOCKER ?= docker
IMAGE ?= toolgate:$(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
EXAMPLE ?= deploy/examples/weather

TARGET := $(or $(CARGO_TARGET_DIR),target)
INSTALL := $(PYTHON) scripts/install.py
VENV := .tools/venv/bin
RELEASE := $(or $(TOOLGATE_BIN),$(TARGET)/release/toolgate)
ON_RELEASE := TOOLGATE_BIN=$(RELEASE) PYTHONPATH=tests/e2e:tests $(VENV)/python
export PATH := $(CURDIR)/.tools/bin:$(CURDIR)/tests/node_modules/.bin:$(PATH)

# The files of these types that git knows or would add.
files = $$(git ls-files --cached --others --exclude-standard $(1))

.PHONY: help run test lint bench soak fuzz layout manifests archive image tools build release

help: ## List the targets
	@sed -n 's/^\([a-z]*\):.*## /\1\t/p' Makefile | expand -t 12

run: build ## Serve the example weather API over MCP, on port 7777
	@$(PYTHON) $(EXAMPLE)/run.py $(or $(TOOLGATE_BIN),$(TARGET)/debug/toolgate)

# Both cargo commands select the same features, so nothing is compiled twice.
test: tools ## Run every test; ARGS go to pytest
	$(CARGO) build --locked --workspace --all-targets
	$(CARGO) test --locked --workspace
	$(VENV)/pytest $(ARGS)

lint: ## Check formatting, lints and types in every language
	@$(INSTALL) build python node lint
	$(CARGO) fmt --all --check
	rustfmt --edition 2024 --check fuzz/targets/*.rs
	$(VENV)/ruff format --check
	$(VENV)/ruff check
	$(VENV)/mypy
	shellcheck .ci/run $(call files,'*.sh')
	oxlint --deny-warnings $(call files,'*.js' '*.mjs' '*.ts')
	tsc --noEmit --strict $(call files,'*.ts' ':!tests' ':!cli' ':!lib/script')
	tsc --noEmit --strict --lib esnext lib/script/handler.d.ts
	tsc --noEmit --strict --allowJs --checkJs --target es2023 --module esnext --lib es2023,dom \
		cli/console/*.js
	actionlint
	$(CARGO) clippy --locked --workspace --all-targets -- --deny warnings

bench: release ## Measure speed and memory; ARGS name the sections
	@$(INSTALL) python node cluster bench $(if $(filter --no-peers,$(ARGS)),,peers)
	$(ON_RELEASE) tests/bench $(ARGS)

soak: release ## Run ten minutes of load amid faults; ARGS is another number of seconds
	@$(INSTALL) python cluster
	$(ON_RELEASE) -m soak $(ARGS)

fuzz: ## Fuzz each target for five minutes; ARGS name the targets
	@$(INSTALL) build fuzz
	$(PYTHON) fuzz/campaign.py $(ARGS)

layout: release ## Regenerate cli/layout.ld, the order of functions in a release build
	@$(INSTALL) python bench valgrind
	$(ON_RELEASE) tests/bench/layout.py

manifests: build ## Regenerate the CRDs, the plain manifests and the reference
	@$(INSTALL) cluster
	deploy/render.sh $(TARGET)/debug/toolgate
	for page in commands resources; do \
		$(TARGET)/debug/toolgate reference $$page > docs/reference/$$page.md || exit; \
	done

archive: release ## Pack a release build into target/toolgate.tar.gz
	.github/archive.sh $(RELEASE) $(TARGET)/toolgate.tar.gz

image: ## Build the container image IMAGE, with DOCKER
	$(DOCKER) build --file deploy/Dockerfile --tag $(IMAGE) .

build: ## Build target/debug/toolgate
	@$(INSTALL) build
	$(CARGO) build --locked

release: ## Build target/release/toolgate, unless TOOLGATE_BIN names a binary
	@$(INSTALL) build
	$(if $(TOOLGATE_BIN),,$(CARGO) build --locked --release)

tools: ## Install what the tests need
	@$(INSTALL) build python node cluster identity
