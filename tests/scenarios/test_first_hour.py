"""What a new user is told to do next must work, and what holds them up must be said."""

import pytest


def test_a_pull_request_is_offered_only_where_there_is_a_remote(project):
    project.say("Never use tabs in YAML.")
    assert "--publish" not in project.cli("run").stdout
    assert "sharing" not in project.cli("stats").stdout.lower()
    project.git("remote", "add", "origin", str(project.root))
    project.say("Never open draft PRs.")
    again = project.cli("run").stdout
    assert "run --publish" in again and "It holds back 1 more" in again


@pytest.mark.parametrize(
    ("given", "meant"), [("antropic/big", "anthropic/big"), ("claude_cli", "claude-cli")]
)
def test_a_misspelt_model_gets_the_nearest_name(project, model, monkeypatch, given, meant):
    monkeypatch.setenv("MEMORYBOT_MODEL", given)
    monkeypatch.delenv("MEMORYBOT_SMALL_MODEL")
    project.say("Never use tabs in YAML.")
    assert f"Did you mean `{meant}`?" in project.cli("run", code=1).stderr
    assert not model.requests
