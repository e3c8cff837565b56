PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
AGENTS := .venv/agents
AGENT_PACKAGES ?= @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3 @google/gemini-cli@0.72.0 husky@9.1.7

.PHONY: demo test test-agents lint lint-workflows constraints

demo: $(INSTALLED)
	$(BIN)/memorybot demo

test: $(INSTALLED)
	$(BIN)/pytest -n auto

# Needs Linux, npm and 800 MB. The agents get no network, and none of your environment.
test-agents: $(INSTALLED)
	npm install --prefix $(AGENTS) --silent --ignore-scripts $(AGENT_PACKAGES)
	node $(AGENTS)/node_modules/@anthropic-ai/claude-code/install.cjs
	unshare --net --map-root-user sh -c 'PATH="$$PATH:/usr/sbin" ip link set lo up && env -i PATH="$$PATH" $(BIN)/pytest -v tests/real_agents'

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Needs actionlint and ShellCheck on PATH, or micromamba to install them.
lint-workflows: $(INSTALLED)
	.ci/lint-workflows

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "memorybot needs Python 3.11 or later: make PYTHON=...")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@touch $@

# Resolves every dependency afresh, and pins the result.
constraints:
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	$(BIN)/pip freeze --exclude-editable > constraints.txt
