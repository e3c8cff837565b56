"""memorybot's entry in the agents' settings disturbs nothing else there."""

import json
import re

import pytest

from tests.support.hooks import end_session, hold_events, snapshot, spooled
from tests.support.project import Project

LOCAL = ".claude/settings.local.json"
THEIRS = {"hooks": [{"type": "command", "command": "say goodbye"}]}
FULL = {
    "env": {"NAME": "Zoë // not a comment"},
    "hooks": {"Stop": [THEIRS], "SessionEnd": [THEIRS]},
    "z": 1.50,
}
FILES = {
    "indented": json.dumps(FULL, indent=4).encode(),
    "one line": json.dumps(FULL, ensure_ascii=False).encode(),
    "tabs, CRLF and a BOM": json.dumps(FULL, indent="\t").replace("\n", "\r\n").encode("utf-8-sig"),
    "UTF-16": json.dumps(FULL, indent=2).encode("utf-16"),
    "comments": b'// top\n{\n  /* "hooks": 1, */\n  "model": "big" // why, you ask\n}\n',
    "only a comment inside": b"{\n  // nothing yet\n}",
    "no keys": b"{}\n",
    "no hooks": b'{"hooks": { }}',
    "an empty list": b'{"hooks": {"SessionEnd": []}}',
    "empty": b"",
}


def values(path):
    data = path.read_bytes()
    text = data.decode(json.detect_encoding(data))
    return json.loads(re.sub(r"^ *// .*|/\*.*\*/|// why.*", "", text, flags=re.M) or "{}")


@pytest.mark.parametrize("kind", FILES)
def test_install_only_appends_and_uninstall_restores_every_byte(project, kind):
    project.write({LOCAL: FILES[kind]})
    path = project.root / LOCAL
    path.chmod(0o640)
    expected, before = values(path), snapshot(path.parent)
    project.cli("install")
    project.cli("install")
    merged = values(path)
    assert "session-end" in json.dumps(merged["hooks"]["SessionEnd"].pop())
    expected.setdefault("hooks", {}).setdefault("SessionEnd", [])
    assert merged == expected
    project.cli("uninstall")
    assert snapshot(path.parent) == before


def test_what_the_agent_or_the_person_adds_later_outlasts_uninstall(project):
    project.cli("install")
    path = project.root / LOCAL
    changed = {"permissions": {"allow": ["Bash(ls)"]}} | values(path)
    changed["hooks"]["SessionEnd"][0]["hooks"] += THEIRS["hooks"]
    path.write_text(json.dumps(changed, indent=2))
    project.cli("uninstall")
    assert values(path) == {"permissions": {"allow": ["Bash(ls)"]}, "hooks": {"SessionEnd": [THEIRS]}}
    assert project.git("status", "--porcelain") == ""


@pytest.mark.parametrize(
    "content", [b'{"a": 1,}', b"[]", b'{"hooks": {"SessionEnd": "x"}}', b'{"a": "\xff"}']
)
def test_settings_that_cannot_be_understood_are_left_alone(project, content):
    project.write({LOCAL: content})
    output = project.cli("install").stdout
    assert "Not installed  Claude Code" in output
    assert '"SessionEnd"' in output
    project.cli("uninstall")
    assert (project.root / LOCAL).read_bytes() == content


def test_a_committed_file_is_passed_over_for_the_users_own_and_each_clone_keeps_its_entry(
    project, home, tmp_path
):
    project.commit({".codex/hooks.json": "{}"})
    (home / ".codex").mkdir()
    (home / "dotfiles.json").write_text("{}")
    (home / ".codex/hooks.json").symlink_to(home / "dotfiles.json")
    second = Project(tmp_path / "second", home, clone_of=project.root)
    assert "/hooks there once" in project.cli("install").stdout
    second.cli("install")
    assert project.git("status", "--porcelain") == ""
    project.cli("uninstall")
    hold_events(second.state)
    end_session(second, settings=home / ".codex/hooks.json")
    assert spooled(second.state) == ["session-end"]
    assert len(values(home / "dotfiles.json")["hooks"]["Stop"]) == 1
    assert (home / ".codex/hooks.json").is_symlink()


def test_a_committed_symlink_cannot_lead_install_out_of_the_repository(project, tmp_path):
    (tmp_path / "outside").mkdir()
    (project.root / ".claude").symlink_to(tmp_path / "outside")
    project.commit({})
    project.cli("install")
    assert list((tmp_path / "outside").iterdir()) == []


def test_agents_that_are_not_on_this_machine_get_no_files(project):
    project.cli("install")
    assert sorted(path.name for path in project.root.glob(".*")) == [".claude", ".git"]
