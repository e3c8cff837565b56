"""The team's key: made, kept out of the repository, handed to GitHub, and rotated."""

import stat

import pytest

from tests.support.team import all_objects, key_files, public_key


def test_only_the_public_half_is_in_the_repository(project, home):
    output = project.cli("init").output
    (path,) = key_files(home)
    private = path.read_text().strip()
    assert (stat.S_IMODE(path.stat().st_mode), stat.S_IMODE(path.parent.stat().st_mode)) == (0o600, 0o700)
    assert f"gh secret set MEMORYBOT_KEY < {path}" in output
    project.commit({})
    project.say(f"the file says {private}")
    project.cli("collect")
    assert public_key(project).encode() in all_objects(project.root)
    assert private.encode() not in all_objects(project.root) + project.stored_bytes() + output.encode()


def test_running_it_again_keeps_the_key(project, home):
    project.cli("init")
    first = public_key(project)
    assert "already" in project.cli("init").stdout
    assert (public_key(project), len(key_files(home))) == (first, 1)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("text", ["# Café rules\r\nmax_proposals = 2\r\n", "max_proposals = 2 # no newline"])
def test_other_settings_stay_as_written(project, text, encoding):
    project.write({".memorybot.toml": text.encode(encoding)})
    for arguments in ((), ("--rotate-key",)):
        project.cli("init", *arguments)
        data = (project.root / ".memorybot.toml").read_bytes()
        assert data.startswith(text.encode(encoding))
        assert data.decode(encoding).count("share_key") == 1
        assert ("\n" in data.decode(encoding).replace("\r\n", "")) == ("\r" not in text)
    project.cli("run")


def test_the_secret_holds_every_key_newest_first(project, github, home, monkeypatch):
    assert "gh secret" not in project.cli("init").stdout
    assert "gh secret" not in project.cli("init").stdout
    first = github.secrets["MEMORYBOT_KEY"]
    project.cli("init", "--rotate-key")
    assert github.secrets["MEMORYBOT_KEY"].split(",")[1:] == [first]
    assert key_files(home)[-1].read_text().strip() == github.secrets["MEMORYBOT_KEY"]


def test_a_secret_that_exists_is_not_replaced_unasked(project, github):
    github.secrets["MEMORYBOT_KEY"] = "the only copy"
    assert "gh secret set" in project.cli("init").stdout
    assert github.secrets == {"MEMORYBOT_KEY": "the only copy"}


def test_a_token_that_may_not_write_secrets_leaves_the_step_to_the_person(project, github):
    github.refusal = "Resource not accessible by personal access token"
    assert "gh secret set" in project.cli("init").stdout
    assert public_key(project)


def test_rotating_without_the_earlier_key_says_so_and_takes_no_other_teams(project, home, monkeypatch):
    project.cli("init")
    (path,) = key_files(home)
    monkeypatch.setenv("MEMORYBOT_KEY", path.read_text())
    (project.root / ".memorybot.toml").unlink()
    project.cli("init")
    for key_file in key_files(home):
        key_file.unlink()
    assert "earlier private key is not here" in project.cli("init", "--rotate-key").stderr
    assert [key_file.read_text().count("mbsk1_") for key_file in key_files(home)] == [1]


def test_the_private_key_is_never_saved_inside_the_repository(project, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(project.root / "config"))
    assert "inside this repository" in project.cli("init", code=1).stderr
    assert project.git("status", "--porcelain") == ""


def test_keys_in_the_wrong_place_are_explained_and_not_repeated(project, origin, home, monkeypatch):
    project.cli("init")
    public, private = public_key(project), key_files(home)[0].read_text().strip()
    mistyped = public[:10] + ("A" if public[10] != "A" else "B") + public[11:]
    for key, cause in ((private, "holds the private half"), (mistyped, "typing error")):
        project.write({".memorybot.toml": f'share_key = "{key}"'})
        result = project.cli("install", "--share", code=1)
        assert cause in result.stderr
        assert key not in result.output
    for key, cause in ((public, "holds a public key"), (private[:-3], "cut short")):
        monkeypatch.setenv("MEMORYBOT_KEY", key)
        said = project.cli("run", code=1).stderr
        assert cause in said
        assert key not in said
