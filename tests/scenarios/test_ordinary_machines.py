"""Files as Windows saves them, and a machine on which nothing has its default."""

import json
import os
import subprocess
import sys
import unicodedata
from pathlib import Path

import pytest
from click.testing import CliRunner

from memorybot.cli.main import main
from memorybot.config import load_settings
from memorybot.git import Repository
from memorybot.store.sealing import team_keys
from tests.support.fake_github import FakeGitHub
from tests.support.hooks import end_session
from tests.support.memory_pr import ids_in
from tests.support.project import Project, drops, git, texts

TRUNK = "équipe/tronc"
FLOATS, DATES = "Never use floats for crème prices.", "Always write naïve dates in UTC."
RULES = "# Règles\n\n- Menus live in `café/menü.py`.\n"
FIX = "Change `café/menü.py` to `café/carte.py`"
ASCII = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
GIT_SETTINGS = """
commit.gpgSign=true tag.gpgSign=true gpg.program=false user.useConfigOnly=true
log.showSignature=true log.showRoot=false log.follow=true blame.ignoreRevsFile=missing
i18n.commitEncoding=latin1 core.autocrlf=true core.quotePath=true color.ui=always
diff.noprefix=true diff.external=false push.default=nothing push.followTags=true
fetch.prune=true fetch.pruneTags=true
""".split()  # noqa: SIM905
PLAIN = ("-c", "commit.gpgSign=false", "-c", "i18n.commitEncoding=UTF-8")


def as_on_windows(text, encoding="utf-8-sig"):
    return text.replace("\n", "\r\n").encode(encoding)


def with_a_stale_path(project, instructions):
    project.commit({"AGENTS.md": instructions, "café/menü.py": "soup = 1\n"}, "Début")
    project.git("mv", "café/menü.py", "café/carte.py")
    project.commit({}, "Déplacer le menü")


@pytest.fixture
def odd(tmp_path, monkeypatch):
    """No origin/HEAD, no user.name, and a tag that has the default branch's name."""
    home, bare = tmp_path / "Zoë O'Hara", tmp_path / "dépôt nu.git"
    home.mkdir()
    project = Project(tmp_path / "mes projets/vergér 果", home)
    project.git("symbolic-ref", "HEAD", f"refs/heads/{TRUNK}")
    with_a_stale_path(project, as_on_windows(RULES))
    git(tmp_path, "init", "-q", "--bare", "-b", TRUNK, str(bare))
    project.git("remote", "add", "origin", str(bare))
    project.git("tag", TRUNK, "HEAD~")
    for setting in GIT_SETTINGS:
        project.git("config", *setting.split("="))
    with FakeGitHub(bare) as github:
        variables = {
            "HOME": str(home),
            "LANG": "C.UTF-8",
            "LANGUAGE": "de",
            "PYTHONPATH": str(Path(__file__).parents[2]),
            "GITHUB_API_URL": github.url,
            "GITHUB_REPOSITORY": github.name,
            "GITHUB_TOKEN": github.token,
        }
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        yield project, github
    assert not github.problems


def in_ascii(project, *arguments):
    command = [sys.executable, "-P", "-m", "memorybot", *arguments]
    done = subprocess.run(command, cwd=project.root, env=os.environ | ASCII, capture_output=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout.decode()


def test_the_whole_way_on_a_machine_with_no_defaults(odd, tmp_path, monkeypatch):
    project, github = odd
    project.write({".memorybot.toml": as_on_windows('pr_title = "mémoire: {summary}"\n')})
    project.cli("init")
    project.git("add", "-A")
    project.git(*PLAIN, "commit", "-qm", "Équipe")
    project.git("push", "-q", "--no-follow-tags", "origin", f"refs/heads/{TRUNK}")
    project.cli("install", "--share")

    worktree = tmp_path / "arbre à part"
    project.git("worktree", "add", "-q", "--detach", str(worktree))
    (worktree / "café/carte.py").write_text("crème = 2\n", encoding="utf-8")
    session = project.claude(cwd=worktree, days_ago=0).human("change le prix à deux")
    session.edit(str(worktree / "café/carte.py")).human(FLOATS).agent("Voilà.").human(DATES).save()
    git(worktree, *PLAIN, "commit", "-qam", "Prix à jour")
    session.commit(git(worktree, "rev-parse", "HEAD"), "Prix à jour").save()
    end_session(project, json.dumps({"transcript_path": str(session.path)}).encode(), env=os.environ | ASCII)
    project.wait_for_worker()
    assert project.turns() == [DATES, FLOATS, "change le prix à deux"]
    monkeypatch.setenv(
        "MEMORYBOT", "0"
    )  # The hooks have shown that they work, and each worker takes seconds.
    assert "Sent 1 digest" in project.cli("share").stdout
    assert "change le prix à deux" in project.cli("why", "-C", worktree, "café/carte.py:1").stdout
    assert "Déplacer le menü" in project.cli("check", code=1).stdout

    project.git("checkout", "-q", "--detach")
    ids = ids_in(json.loads(in_ascii(project, "run", "--json")))
    assert sorted(ids) == [DATES, FIX, FLOATS]
    project.cli("review", "--accept", ids[FLOATS], "--later", ids[DATES], "--later", ids[FIX])
    project.git("switch", "-q", TRUNK)
    project.git("merge", "-q", project.branches()[0])
    assert "encoding" not in project.git("cat-file", "commit", "HEAD")
    project.git("push", "-q", "--no-follow-tags", "origin", f"refs/heads/{TRUNK}")

    assert texts(project.run("--publish")) == [DATES, FIX]
    assert github.pull()["title"].startswith("mémoire: ")
    github.tick(ids[FIX])
    project.cli("sync")
    github.merge()
    project.cli("sync")
    merged = Repository(project.root).read(project.git("rev-parse", "HEAD"), "AGENTS.md")
    assert merged.startswith(as_on_windows(RULES)) and merged.endswith(f"- {FLOATS}\r\n".encode())
    assert "café/carte.py" in github.git("show", f"{TRUNK}:AGENTS.md")
    stats = project.json("stats")
    assert (stats["accepted"], stats["rejected"]) == (2, 1)
    told = project.cli("why", "AGENTS.md").stdout
    assert "docs: never use floats for crème prices" in told and "Début" in told
    assert FLOATS in in_ascii(project, "search", "crème")
    assert (project.git("tag"), github.git("tag")) == (TRUNK, "")
    project.cli("uninstall")
    assert project.git("status", "--porcelain", "--ignored") == ""


def test_the_default_branch_is_one_that_exists_and_doctor_says_if_there_is_none(project, origin):
    def warning():
        checks = json.loads(project.cli("doctor", "--json", code=1).stdout)["checks"]
        return [check["remedy"] for check in checks if check["name"] == "branch"]

    project.git("symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/renamed-since")
    project.git("branch", "-m", "feature")
    assert Repository(project.root).default_branch() == "main" and warning() == []
    project.git("update-ref", "-d", "refs/remotes/origin/main")
    assert warning() == ["git remote set-head origin --auto"]


@pytest.mark.parametrize(
    "saved",
    [lambda text: as_on_windows(text, "utf-16"), lambda text: unicodedata.normalize("NFD", text).encode()],
    ids=["utf-16", "decomposed"],
)
def test_a_written_rule_is_known_however_it_was_saved(project, saved):
    project.commit({"AGENTS.md": saved(f"# Règles\n\n- {DATES}\n")})
    project.say(DATES)
    result = project.run()
    assert (texts(result), drops(result), result["warnings"]) == ([], [("covered", DATES)], [])


def test_a_file_in_a_code_page_gains_no_second_encoding(project):
    project.commit({"AGENTS.md": "# Règles\n\n- Be kind.\n".encode("cp1252")})
    project.say("never import from the café module", "never use tabs in YAML")
    result = project.run()
    assert texts(result) == ["Never use tabs in YAML."]
    assert [drop["detail"] for drop in result["dropped"]] == [
        "AGENTS.md would hold two encodings; save it as UTF-8"
    ]


def test_a_code_page_is_named_as_the_cause(project):
    project.commit({"AGENTS.md": as_on_windows(f"# Rules\n\n- {DATES}\n", "cp1252")})
    for said in (project.json("check")["unchecked"], project.run()["warnings"]):
        assert "`AGENTS.md` is not UTF-8 at line 3" in said[0]
    project.write({".claude/settings.local.json": '{"env": {"NAME": "Zoë"}}'.encode("cp1252")})
    assert "settings.local.json is not UTF-8 text" in project.cli("install").stdout
    query = CliRunner().invoke(main, ["sql", "-C", str(project.root)], input="SELECT 'é'".encode("cp1252"))
    assert (query.exit_code, "is not UTF-8 text" in query.stderr) == (1, True)


def test_the_key_opens_however_it_was_saved_or_pasted(project, home, monkeypatch):
    project.cli("init")
    (file,) = (home / ".config/memorybot/keys").iterdir()
    key, public = file.read_text().strip(), load_settings(project.root).share_key
    for encoding in ("utf-8-sig", "utf-16"):
        file.write_bytes(as_on_windows(f"\n{key}\n\n", encoding))
        assert team_keys(public) == [key]
    file.unlink()
    for pasted in (f" {key}\r\n", f"\ufeff{key}\u00a0", f"\t{key},\n"):
        monkeypatch.setenv("MEMORYBOT_KEY", pasted)
        assert team_keys(public) == [key]
