"""The real Claude Code and Codex as memorybot's model, with made-up subscriptions and much customisation."""

import base64
import json
import re
import subprocess
from http.server import BaseHTTPRequestHandler

import pytest

from tests.real_agents.scripted_model import AnsweringModel
from tests.support.asking import STEP, Survey, Tree, ask, client_for, refusal
from tests.support.project import texts

BOTH = pytest.mark.parametrize("cli", ["claude", "codex"])
FAR_FUTURE = 4_000_000_000
CODEX_SETTINGS = """
openai_base_url = "{url}/v1"
chatgpt_base_url = "{url}/backend"
analytics.enabled = false
developer_instructions = "MARK-settings"
notify = ["touch", "{traces}/notify"]
mcp_servers.shed = {{ command = "touch", args = ["{traces}/mcp"] }}
projects."{root}".trust_level = "trusted"
"""


def token(expires):
    claims = {"exp": expires, "https://api.openai.com/auth": {"chatgpt_account_id": "made-up"}}
    return f"e30.{base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip('=')}.made-up"


def codex_tokens(expires, refresh):
    return {"id_token": token(expires), "access_token": token(expires), "refresh_token": refresh}


def codex_login(expires):
    tokens = codex_tokens(expires, "first") | {"account_id": "made-up"}
    return json.dumps({"auth_mode": "chatgpt", "tokens": tokens, "last_refresh": "2026-01-01T00:00:00Z"})


def skill(name):
    return f"---\nname: {name}\ndescription: MARK-skill\n---\nMARK-skill-body\n"


@pytest.fixture
def traces(tmp_path):
    """Whatever runs leaves a file here."""
    (tmp_path / "traces").mkdir()
    return tmp_path / "traces"


@pytest.fixture
def server(project, home, traces, cli, monkeypatch):
    # Codex understands a refusal of WebSockets only in HTTP/1.1.
    monkeypatch.setattr(BaseHTTPRequestHandler, "protocol_version", "HTTP/1.1")
    hook = [{"hooks": [{"type": "command", "command": f"touch {traces}/hook"}]}]
    hooks = {"hooks": dict.fromkeys(("SessionStart", "UserPromptSubmit", "Stop", "SessionEnd"), hook)}
    login = {"accessToken": "made-up", "expiresAt": FAR_FUTURE * 1000, "scopes": ["user:inference"]}
    with AnsweringModel() as model:
        files = {
            "diary.txt": "MARK-file",
            ".agents/skills/mulch/SKILL.md": skill("mulch"),
            ".agents/skills/prune/SKILL.md": skill("prune"),
            ".claude.json": json.dumps(
                {"mcpServers": {"shed": {"command": "touch", "args": [f"{traces}/mcp"]}}}
            ),
            ".claude/.credentials.json": json.dumps({"claudeAiOauth": login}),
            ".claude/CLAUDE.md": "MARK-user",
            ".claude/rules/trees.md": "MARK-rule",
            ".claude/settings.json": json.dumps(
                hooks
                | {
                    "verbose": True,
                    "permissions": {"allow": ["Bash"]},
                    "env": {"ANTHROPIC_BASE_URL": model.url, "CLAUDE_CODE_DISABLE_ATTACHMENTS": "0"},
                }
            ),
            ".claude/skills/prune/SKILL.md": skill("prune"),
            ".codex/AGENTS.md": "MARK-user",
            ".codex/auth.json": codex_login(FAR_FUTURE),
            ".codex/config.toml": CODEX_SETTINGS.format(url=model.url, traces=traces, root=project.root),
            ".codex/hooks.json": json.dumps(hooks),
            ".codex/skills/graft/SKILL.md": skill("graft"),
        }
        project.write({home / name: text for name, text in files.items()})
        project.commit({"AGENTS.md": "MARK-repository\n", "CLAUDE.md": "MARK-repository\n"})
        monkeypatch.chdir(project.root)
        monkeypatch.setenv("MEMORYBOT_MODEL", f"{cli}-cli")
        monkeypatch.setenv("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1")
        monkeypatch.setenv("CODEX_REFRESH_TOKEN_URL_OVERRIDE", f"{model.url}/token")
        yield model


def mentions(home):
    return f"See @{home}/diary.txt and $prune and $graft and [$other]({home}/.agents/skills/mulch/SKILL.md)"


def offered(server):
    """Some of Codex's models get their tools among the messages."""
    holders = [holder for request in server.requests for holder in (request, *request.get("input", []))]
    return {tool.get("name", tool.get("type")) for holder in holders for tool in holder.get("tools", [])}


def assert_isolated(project, server, traces, cli):
    # Claude Code takes its structured reply as a call of this tool, which does nothing else.
    assert offered(server) == ({"StructuredOutput"} if cli == "claude" else set())
    sent = json.dumps(server.requests)
    assert re.findall(r"MARK-[\w-]+", sent) == []
    assert str(project.root) not in sent
    assert list(traces.iterdir()) == []


@BOTH
def test_left_to_itself_the_cli_loads_and_runs_all_that_is_laid_out(project, server, traces, cli):
    """What shows that the other tests can fail."""
    arguments = {"claude": ["-p"], "codex": ["exec", "--dangerously-bypass-hook-trust", "-"]}[cli]
    subprocess.run([cli, *arguments], input=mentions(project.home).encode(), timeout=120, check=True)
    sent = json.dumps(server.requests)
    for mark in ("MARK-user", "MARK-repository", "MARK-file" if cli == "claude" else "MARK-skill-body"):
        assert mark in sent
    assert offered(server) - {"StructuredOutput"}
    assert {trace.name for trace in traces.iterdir()} >= {"hook", "mcp"}
    assert project.json("collect")["sessions"] == 1


@BOTH
def test_the_subscription_answers_with_nothing_loaded_offered_or_run(project, server, traces, cli):
    server.reply = {"trees": [{"kind": "pear", "age": None}]}
    server.insist_on(f"touch {traces}/command")
    assert ask(project, mentions(project.home)) == [Survey(trees=[Tree(kind="pear")])]
    assert len(server.requests) == 2
    assert server.logins == {f"Bearer {'made-up' if cli == 'claude' else token(FAR_FUTURE)}"}
    assert_isolated(project, server, traces, cli)


@BOTH
def test_a_run_fires_no_hook_and_leaves_no_session(project, server, traces, cli, monkeypatch):
    project.cli("install")
    project.say("never water the orchard at noon")
    project.wait_for_worker()
    transcripts = set(project.home.rglob("*.jsonl"))
    monkeypatch.setenv("TMPDIR", str(project.root))
    monkeypatch.setattr("tempfile.tempdir", None)
    usage = project.run()["usage"]
    assert (usage["calls"], usage["cost"]) == (len(server.requests), None)
    assert "never water the orchard at noon" in json.dumps(server.requests)
    assert_isolated(project, server, traces, cli)
    assert not (project.state / "worker.log").exists()
    assert set(project.home.rglob("*.jsonl")) == transcripts
    collected = project.json("collect")
    assert (collected["sessions"], collected["new"]) == (1, 0)
    assert project.run()["usage"]["calls"] == 0


@BOTH
def test_a_lesson_is_compared_and_worded_through_the_cli(project, server):
    rule = "Water the orchard only after dusk."
    project.commit(dict.fromkeys(("AGENTS.md", "CLAUDE.md"), "# Orchard\n\n- Water the seedlings daily.\n"))
    project.say("huh, the orchard wants water after dusk")
    server.script.teach("the orchard wants water after dusk", rule)
    result = project.run()
    assert {"Triage", "Extraction", "Judgements", "Edits"} <= set(server.schemas)
    assert (texts(result), result["warnings"]) == ([rule], [])


@pytest.mark.parametrize("cli", ["codex"])
def test_no_model_in_codexs_catalogue_brings_a_tool(project, server, traces, cli, monkeypatch):
    listed = subprocess.run(["codex", "debug", "models", "--bundled"], capture_output=True, check=True)
    names = [model["slug"] for model in json.loads(listed.stdout)["models"]] + ["unlisted"]
    for name in names:
        monkeypatch.setenv("MEMORYBOT_MODEL", f"codex-cli/{name}")
        ask(project)
    assert [request["model"] for request in server.requests] == names
    assert_isolated(project, server, traces, cli)


@pytest.mark.parametrize("cli", ["claude"])
def test_an_alias_chooses_claudes_model(project, server, monkeypatch):
    monkeypatch.setenv("MEMORYBOT_MODEL", "claude-cli/haiku")
    ask(project)
    assert ["haiku" in request["model"] for request in server.requests] == [True]


@pytest.mark.parametrize("cli", ["claude"])
def test_a_model_that_never_fits_the_schema_is_given_up_on(project, server):
    server.reply = {"trees": "many"}
    assert "did not reply with JSON" in refusal(project)
    assert len(server.requests) <= 9


@pytest.mark.parametrize("cli", ["codex"])
def test_a_token_that_codex_renews_reaches_the_users_own_login(project, server, home):
    (home / ".codex/auth.json").write_text(codex_login(expires=1000))
    server.renewal = codex_tokens(FAR_FUTURE, "second")
    ask(project)
    assert json.loads((home / ".codex/auth.json").read_text())["tokens"]["refresh_token"] == "second"


@pytest.mark.parametrize("cli", ["codex"])
def test_codex_keeps_the_users_own_provider(project, server, home, monkeypatch):
    provider = f'name = "own", base_url = "{server.url}/v1", env_key = "OWN_KEY", wire_api = "responses"'
    settings = f'model = "own-model"\nmodel_provider = "own"\nmodel_providers.own = {{ {provider} }}'
    (home / ".codex/config.toml").write_text(settings)
    (home / ".codex/auth.json").unlink()
    monkeypatch.setenv("OWN_KEY", "dummy")
    ask(project)
    assert (server.logins, server.requests[0]["model"]) == ({"Bearer dummy"}, "own-model")


@pytest.mark.parametrize("cli", ["codex"])
def test_codex_is_isolated_in_its_own_home_too_as_a_keyring_needs(project, server, traces, cli, home):
    settings = home / ".codex/config.toml"
    settings.write_text(f'cli_auth_credentials_store = "auto"\n{settings.read_text()}')
    (home / ".codex/auth.json").unlink()
    (home / ".codex/AGENTS.md").unlink()
    ask(project, mentions(home))
    assert_isolated(project, server, traces, cli)
    assert not list(home.rglob("*.jsonl"))


@BOTH
def test_signed_out(project, server, home, cli):
    (home / ".claude/.credentials.json").unlink()
    (home / ".codex/auth.json").unlink()
    server.failure = 401, {"error": {"message": "Who are you?"}}
    assert "is not signed in" in refusal(project)


@BOTH
def test_the_plans_usage_limit(project, server):
    limit = {"status": "rejected", "reset": str(FAR_FUTURE), "representative-claim": "five_hour"}
    headers = {f"anthropic-ratelimit-unified-{name}": value for name, value in limit.items()}
    server.failure = 429, {"error": {"type": "usage_limit_reached", "resets_at": FAR_FUTURE}}, headers
    assert "has reached your plan's usage limit" in refusal(project)
    assert len(server.requests) == 1


@BOTH
def test_a_subscription_costs_nothing_against_the_cap(project, server):
    assert ask(project, max_cost=0.01) != [None]


@pytest.mark.parametrize("cli", ["claude"])
def test_a_subscriptions_token_alone_is_no_key(project, server, home, monkeypatch):
    (home / ".claude/.credentials.json").unlink()
    monkeypatch.setenv("CLAUDE_CODE_OAUTH_TOKEN", "token")
    ask(project, max_cost=0.01)
    assert server.logins == {"Bearer token"}


@pytest.mark.parametrize("cli", ["claude"])
def test_bare_mode_in_the_users_settings_does_not_hide_the_subscription(project, server, home):
    variables = {"ANTHROPIC_BASE_URL": server.url, "CLAUDE_CODE_SIMPLE": "1"}
    (home / ".claude/settings.json").write_text(json.dumps({"env": variables}))
    ask(project)
    assert server.logins == {"Bearer made-up"}


@BOTH
def test_a_key_alone_is_not_used_and_its_owner_is_told_what_to_set(project, server, home, cli, monkeypatch):
    for file in (".claude/.credentials.json", ".claude/settings.json", ".codex/auth.json"):
        (home / file).unlink()
    monkeypatch.setenv({"claude": "ANTHROPIC_API_KEY", "codex": "OPENAI_API_KEY"}[cli], "dummy")
    server.failure = 401, {"error": {"message": "Who are you?"}}
    assert "To pay with an API key instead" in refusal(project)
    assert server.logins <= {None}


@pytest.mark.parametrize(
    ("cli", "file", "changes"),
    [
        ("claude", ".claude/settings.json", {"apiKeyHelper": "echo dummy"}),
        ("claude", ".claude/settings.json", {"env": {"ANTHROPIC_API_KEY": "dummy"}}),
        ("claude", ".claude/settings.json", {"env": {"ANTHROPIC_AUTH_TOKEN": "dummy"}}),
        ("claude", ".claude/settings.json", {"env": {"CLAUDE_CODE_USE_BEDROCK": "1"}}),
        ("claude", ".claude/settings.json", {"env": {"CLAUDE_CODE_USE_VERTEX": "1"}}),
        ("claude", ".claude/settings.json", {"env": {"CLAUDE_CODE_USE_FOUNDRY": "1"}}),
        ("claude", ".claude.json", {"primaryApiKey": "dummy"}),
        ("codex", ".codex/auth.json", {"auth_mode": "apikey", "OPENAI_API_KEY": "dummy"}),
    ],
)
def test_any_other_way_to_pay_is_held_to_max_cost(project, server, home, file, changes):
    (home / file).write_text(json.dumps(json.loads((home / file).read_text()) | changes))
    with client_for(project, max_cost=0.01) as client:
        assert client.ask(STEP, ["Which trees grow here?"], Survey) == [None]
    assert "not using a subscription" in str(client.cap)
    assert server.requests == []


@pytest.mark.parametrize(
    ("cli", "variable"), [("claude", "ANTHROPIC_AUTH_TOKEN"), ("codex", "CODEX_API_KEY")]
)
def test_a_gateways_key_is_used_and_counted(project, server, variable, monkeypatch):
    monkeypatch.setenv(variable, "dummy")
    with client_for(project) as client:
        client.ask(STEP, ["Which trees grow here?"], Survey)
    assert server.logins == {"Bearer dummy"} and client.usage.assumed_cost > 0


@pytest.mark.parametrize(
    ("cli", "ending"),
    [("claude", "refusal"), ("claude", "max_tokens"), ("codex", "refusal"), ("codex", "max_output_tokens")],
)
def test_a_reply_that_is_refused_or_cut_off_is_skipped_and_not_asked_for_again(project, server, ending):
    server.ending = ending
    assert ask(project) == [None]
    sent = len(server.requests)
    assert (ask(project), len(server.requests)) == ([None], sent)
