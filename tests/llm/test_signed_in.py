"""claude-cli and codex-cli, with stand-ins on PATH. tests/real_agents has the real programs."""

import json
import subprocess
import sys
import time
import tomllib
from pathlib import Path

import pytest

from memorybot.config import load_models, parse_settings
from memorybot.errors import MemorybotError
from memorybot.git import Repository
from memorybot.llm.client import ModelStep
from memorybot.llm.failure import ModelError
from memorybot.llm.signed_in import CliProvider
from memorybot.records import StepUsage, Usage
from memorybot.setup.doctor import services
from tests.support.asking import STEP, Survey, Tree, ask, client_for, refusal
from tests.support.hooks import end_session, executable
from tests.support.stand_in_cli import StandIn

BOTH = pytest.mark.parametrize("name", ["claude", "codex"])
CODEX = pytest.mark.parametrize("name", ["codex"])
PEAR = Survey(trees=[Tree(kind="pear")])


@pytest.fixture
def name():
    return "claude"


@pytest.fixture
def cli(name, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=":")
    monkeypatch.setenv("MEMORYBOT_MODEL", f"{name}-cli")
    return StandIn(tmp_path / "bin", name)


def value_of(flag, call):
    return call["arguments"][call["arguments"].index(flag) + 1]


def claude_status(method, **more):
    return json.dumps({"authMethod": method, "apiProvider": "firstParty"} | more)


def cap_met(project, *prompts, **settings):
    with client_for(project, **settings) as client:
        assert None in client.ask(STEP, prompts or ["Which trees grow here?"], Survey)
    return str(client.cap)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def helper_is_gone(cli):
    command = ["ps", "-o", "stat=", "-p", cli.path.with_suffix(".pid").read_text()]
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip()[:1] in (
        "",
        "Z",
    )


@BOTH
def test_the_child_gets_the_prompt_and_its_login_but_no_secret_and_no_repository(project, cli, monkeypatch):
    withheld = (
        "MEMORYBOT_KEY", "MEMORYBOT_SLACK_WEBHOOK", "GITHUB_TOKEN", "GH_TOKEN", "GIT_DIR", "CLAUDECODE",
        "CLAUDE_CODE_SESSION_ID", "CLAUDE_CODE_ENTRYPOINT", "CLAUDE_PROJECT_DIR", "CODEX_THREAD_ID",
    )  # fmt: skip
    needed = (
        "CLAUDE_CODE_OAUTH_TOKEN",
        "CLAUDE_CONFIG_DIR",
        "CODEX_CA_CERTIFICATE",
        "DBUS_SESSION_BUS_ADDRESS",
    )
    for variable in withheld + needed:
        monkeypatch.setenv(variable, "made-up")
    (project.root / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(project.root / "tmp"))
    monkeypatch.setattr("tempfile.tempdir", None)
    monkeypatch.chdir(project.root)
    monkeypatch.setenv("PWD", str(project.root))
    assert ask(project, "--help: is swordfish a café?") == [PEAR]
    (call,) = cli.calls()
    assert call["prompt"] == "--help: is [redacted] a café?"
    assert [name for name in withheld + needed if name in call["env"]] == list(needed)
    assert (call["env"]["MEMORYBOT"], call["found"]) == ("0", [])
    assert str(project.root) not in json.dumps(call)
    assert not Path(call["cwd"]).exists()


def test_claude_is_started_with_everything_off_but_its_login(project, cli, monkeypatch):
    monkeypatch.setenv("MEMORYBOT_MODEL", "claude-cli/sonnet[1m]")
    ask(project)
    (call,) = cli.calls()
    assert {"--safe-mode", "--strict-mcp-config", "--no-session-persistence"} <= set(call["arguments"])
    assert "--bare" not in call["arguments"]
    assert (value_of("--tools", call), value_of("--model", call)) == ("", "sonnet[1m]")
    assert json.loads(value_of("--json-schema", call)) == Survey.model_json_schema()
    assert json.loads(value_of("--settings", call))["env"]["CLAUDE_CODE_DISABLE_ATTACHMENTS"] == "1"


@CODEX
def test_codex_gets_a_home_with_only_the_login_and_the_provider(project, home, cli):
    theirs = 'model_provider = "own"\nnotify = ["x"]\nmcp_servers.x.command = "x"\nmodel_providers.own.name = "Own"'
    files = {"config.toml": theirs, "auth.json": "made-up", "AGENTS.md": "Be brief.", "hooks.json": "{}"}
    project.write({home / ".codex" / file: text for file, text in files.items()})
    ask(project, "Use $prune here")
    (call,) = cli.calls()
    assert set(call["home"]) == {"auth.json", "config.toml", "models.json", "schema.json"}
    assert (home / ".codex/auth.json").read_text() == call["home"]["auth.json"] == "made-up"
    settings = tomllib.loads(call["home"]["config.toml"])
    assert (settings["model_provider"], settings["model_providers"]) == ("own", {"own": {"name": "Own"}})
    assert not settings.keys() & {"notify", "mcp_servers"}
    assert settings["features"]["shell_tool"] is settings["features"]["hooks"] is False
    assert settings["skills"]["config"] == [{"name": "prune", "enabled": False}]
    assert json.loads(call["home"]["models.json"])["models"][0]["tool_mode"] is None
    assert ("--ephemeral" in call["arguments"], value_of("--sandbox", call)) == (True, "read-only")
    tree = json.loads(call["home"]["schema.json"])["$defs"]["Tree"]
    assert (tree["required"], tree["additionalProperties"]) == (["kind", "age"], False)
    assert "default" not in tree["properties"]["age"]


@CODEX
def test_a_login_in_the_keyring_keeps_codex_in_its_own_home_unless_that_has_instructions(project, home, cli):
    project.write({home / ".codex/config.toml": 'cli_auth_credentials_store = "keyring"'})
    ask(project)
    (call,) = cli.calls()
    assert call["env"]["CODEX_HOME"] == str(home / ".codex")
    assert {"--ignore-user-config", '--config=cli_auth_credentials_store="keyring"'} <= set(call["arguments"])
    project.write({home / ".codex/AGENTS.md": "Be brief."})
    assert 'cli_auth_credentials_store = "file"' in refusal(project, "Another")
    project.write({home / ".codex/config.toml": "model = "})
    assert "config.toml is not valid TOML" in refusal(project, "Another")


@CODEX
def test_a_reply_is_discarded_if_codex_used_a_tool(project, cli):
    cli.prints({"type": "item.completed", "item": {"type": "command_execution"}}, {"type": "turn.completed"})
    assert "let the model use a tool" in refusal(project)


@BOTH
def test_each_failure_has_its_remedy_and_is_not_tried_again(project, cli):
    failures = {
        "Please run /login": "login`",
        "unexpected status 401": "is not signed in",
        "You've hit your weekly limit, until Friday": "until Friday Replies so far are cached",
        "No model is called swordfish": "No model is called [redacted] Check the model's name",
    }
    for words, remedy in failures.items():
        cli.fails(words)
        assert remedy in refusal(project)
    cli.prints(errors="error: unknown option '--new'", code=1)
    assert "too old" in refusal(project)
    cli.prints("a banner", code=3)
    assert "a banner" in refusal(project)
    assert len(cli.calls()) == 6
    cli.fails("This message was flagged.")
    assert ask(project) == [None]


def test_a_program_in_the_repository_does_not_count_as_installed(project, tmp_path, monkeypatch):
    executable(project.root / "claude", "#!/bin/sh\n")
    monkeypatch.chdir(project.root)
    monkeypatch.setenv("PATH", f".:{tmp_path}")
    monkeypatch.setenv("MEMORYBOT_MODEL", "claude-cli")
    assert "Claude Code is not installed" in refusal(project)


def test_a_timeout_ends_what_the_cli_started(project, cli):
    assert "max_calls = 1" in cap_met(project, "hang", timeout=2.0, max_calls=1)
    assert "timed out" in project.sql("SELECT error FROM model_calls")[0][0]
    wait_until(lambda: helper_is_gone(cli))


def test_an_interrupt_ends_the_calls_under_way(project, cli):
    def interrupt(*_):
        wait_until(cli.path.with_suffix(".pid").exists)
        raise KeyboardInterrupt

    with client_for(project, interrupt) as client, pytest.raises(KeyboardInterrupt):
        client.ask(STEP, ["hang", "answer"], Survey)
    assert not any("timed out" in error for (error,) in project.sql("SELECT error FROM model_calls"))
    wait_until(lambda: helper_is_gone(cli))


def test_a_cap_stops_the_calls_and_the_next_run_goes_on_from_the_cache(project, cli):
    prompts = [f"Row {number}" for number in range(5)]
    assert "max_tokens = 100" in cap_met(project, *prompts, max_tokens=100)
    assert "max_calls = 3" in cap_met(project, *prompts, max_calls=3)
    assert len(cli.calls()) == 3
    assert ask(project, *prompts, max_calls=2) == [PEAR] * 5
    assert sorted(call["prompt"] for call in cli.calls()) == prompts


@BOTH
def test_usage_is_given_by_step_and_a_subscription_has_no_price(project, cli, name, monkeypatch):
    monkeypatch.setenv("MEMORYBOT_SMALL_MODEL", f"{name}-cli/mini")
    with client_for(project) as client:
        client.ask(ModelStep("sift", small=True), ["One", "Two"], Survey)
        client.ask(STEP, ["One"], Survey)
        client.ask(STEP, ["One"], Survey)
    assert client.usage_by_step == [
        StepUsage(
            step="sift", model=f"{name}-cli/mini", calls=2, input_tokens=600, output_tokens=40, cost=None
        ),
        StepUsage(
            step="survey",
            model=f"{name}-cli",
            calls=1,
            cached=1,
            input_tokens=300,
            output_tokens=20,
            cost=None,
        ),
    ]
    assert (client.usage.calls, client.usage.cost) == (3, None)


def test_beside_an_api_only_the_clis_calls_are_counted_against_max_calls(project, model, cli, monkeypatch):
    monkeypatch.setenv("MEMORYBOT_MODEL", "openai/gpt-4o")
    monkeypatch.setenv("MEMORYBOT_SMALL_MODEL", "claude-cli")
    model.replies["Survey"] = lambda prompt: {"trees": []}
    with client_for(project, max_calls=1) as client:
        client.ask(STEP, ["One", "Two"], Survey)
        assert client.ask(ModelStep("sift", small=True), ["One"], Survey) == [PEAR]
    priced, unpriced = client.usage_by_step
    assert (priced.calls, priced.cost > 0, unpriced.cost) == (2, True, None)


def test_litellm_is_not_imported(project, cli):
    script = (
        "import pathlib, sys, types; from tests.support.asking import ask;"
        "ask(types.SimpleNamespace(root=pathlib.Path(sys.argv[1]))); sys.exit('litellm' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, project.root], cwd=Path(__file__).parents[2], check=True)
    assert len(cli.calls()) == 1


def test_the_weekly_run_that_a_hook_starts_never_reaches_it(project, cli):
    project.cli("install", "--weekly")
    project.say("never use tabs in YAML files")
    state = project.state / "installation.json"
    state.write_text(json.dumps(json.loads(state.read_text()) | {"weekly": "2020-01-01T00:00:00Z"}))
    end_session(project)
    project.wait_for_worker()
    assert (len(project.branches()), cli.calls()) == (1, [])


def test_doctor_tries_the_cli_and_warns_if_no_subscription_pays(project, cli):
    def checks():
        return [(check.status, check.detail) for check in services.check_model(Repository(project.root))]

    cli.answers({"ready": True})
    assert checks() == [("ok", "claude-cli answers; set in the environment; at most 50 calls a run")]
    cli.reports_login(claude_status("api_key_helper"))
    (check,) = services.check_model(Repository(project.root))
    assert check.status == "warning" and "count against max_cost" in check.remedy
    project.write({".memorybot.toml": "max_calls = 0"})
    assert checks() == [("warning", "The settings allow no call to claude-cli (max_calls = 0).")]
    assert len(cli.calls()) == 2


@BOTH
def test_a_key_in_the_environment_is_kept_from_the_cli(project, cli, name, monkeypatch):
    keys = {
        "claude": ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
        "codex": ("CODEX_API_KEY", "OPENAI_API_KEY"),
    }[name]
    for key in keys:
        monkeypatch.setenv(key, "made-up")
    ask(project)
    assert cli.calls()[0]["env"].keys().isdisjoint(keys)
    cli.reports_login(claude_status("none") if name == "claude" else "Not logged in")
    cli.fails("Not logged in")
    provider = {"claude": "anthropic", "codex": "openai"}[name]
    assert f"set MEMORYBOT_MODEL to {provider}/NAME" in refusal(project, "Another")


@pytest.mark.parametrize(
    "status",
    [
        claude_status("api_key_helper", apiKeySource="apiKeyHelper"),
        claude_status("claude.ai", apiKeySource="/login managed key"),
        claude_status("oauth_token"),
        claude_status("third_party", apiProvider="bedrock"),
        "what no version has printed so far",
    ],
)
def test_claude_without_a_subscription_counts_against_max_cost(project, cli, status):
    cli.reports_login(status)
    with client_for(project) as client:
        client.ask(STEP, [f"Row {number}" for number in range(9)], Survey)
    assert "not using a subscription" in str(client.cap)
    calls = cli.calls()
    assert (client.usage.cost, client.usage.assumed_cost) == (None, 0.5 * len(calls))
    assert 0 < len(calls) <= 4 and value_of("--max-budget-usd", calls[0]) == "0.25"


@CODEX
@pytest.mark.parametrize(
    ("status", "settings"),
    [("API key configured - sk-***", ""), ("Logged in using ChatGPT", 'model_provider = "own"')],
)
def test_codex_without_a_subscription_counts_against_max_cost(project, home, cli, status, settings):
    cli.reports_login(status)
    project.write({home / ".codex/config.toml": settings})
    assert "not using a subscription" in cap_met(project, max_cost=0.1)
    assert cli.calls() == []
    assert ask(project) == [PEAR]


def test_a_gateway_keeps_its_key_so_that_it_is_not_sent_the_subscription(project, home, cli, monkeypatch):
    project.write({home / ".claude/settings.json": '{"env": {"ANTHROPIC_BASE_URL": "http://gateway.test"}}'})
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "made-up")
    cli.reports_login(claude_status("oauth_token"))
    assert "max_cost = 0.1" in cap_met(project, max_cost=0.1)
    ask(project)
    assert "ANTHROPIC_AUTH_TOKEN" in cli.calls()[0]["env"]


def test_a_print_mode_that_ignores_the_subscription_is_not_called_signed_out(project, cli):
    cli.fails("Not logged in · Please run /login")
    message = refusal(project)
    assert "--bare" in message and "auth login" not in message


@pytest.mark.parametrize(
    ("name", "printed"),
    [
        ("claude", {"is_error": True, "stop_reason": "refusal", "result": "No. Try /login."}),
        ("claude", {"is_error": True, "result": "The response exceeded the 8192 output token maximum."}),
        ("claude", {"is_error": True, "subtype": "error_max_budget_usd", "total_cost_usd": 0.3}),
        ("codex", {"type": "turn.completed"}),
        ("codex", {"type": "turn.failed", "error": {"message": "Incomplete, reason: max_output_tokens"}}),
    ],
)
def test_what_a_cli_declines_or_cuts_off_is_asked_once(project, cli, printed):
    cli.prints(printed)
    assert ask(project) == ask(project) == [None]
    assert len(cli.calls()) == 1


@pytest.mark.parametrize(
    ("name", "words"),
    [("claude", "Prompt is too long"), ("codex", "Codex ran out of room in the model's context window.")],
)
def test_a_prompt_that_does_not_fit_is_too_large_and_costs_nothing(cli, name, words):
    cli.reports_login("a key")
    cli.fails(words)
    with pytest.raises(ModelError) as raised:
        CliProvider(60, str).complete(f"{name}-cli", "Which trees grow here?", Survey)
    assert (raised.value.kind, raised.value.used) == ("too_large", Usage(calls=1))


def test_only_the_environment_chooses_a_cli_and_a_models_name_is_never_a_flag(monkeypatch):
    with pytest.raises(MemorybotError, match="a committed file may not choose"):
        parse_settings(b'model = "claude-cli"')
    for value in ("claude-cli/", "codex-cli/--oss", "claude-cli/two words"):
        monkeypatch.setenv("MEMORYBOT_MODEL", value)
        with pytest.raises(MemorybotError, match="has no model's name"):
            load_models()
