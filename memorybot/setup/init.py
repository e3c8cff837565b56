"""Sets a repository up for its team: the settings file, the workflow, and the key for sharing."""

import tomllib
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit
from urllib.request import url2pathname

import tomlkit
from pydantic import BaseModel, ValidationError

from memorybot import assets
from memorybot.config import SETTINGS_FILE, WORKFLOW_FILE, load_settings
from memorybot.disk import read_file, write_file
from memorybot.errors import MemorybotError
from memorybot.git import REMOTE, Repository, remote_address, without_credentials
from memorybot.github.connection import GitHub, has_token
from memorybot.github.pulls import has_secret, set_secret
from memorybot.store.sealing import (
    VARIABLE,
    check_public_key,
    key_file,
    new_private_key,
    public_half,
    save_keys,
    team_keys,
)
from memorybot.team.workflow import (
    InstallSource,
    Workflow,
    given_source,
    has_credentials,
    prefix_condition,
    read_workflow,
    render,
    source_line,
    write_workflow,
)
from memorybot.text import encoding_of


class _Checkout(BaseModel):
    vcs: str
    commit_id: str


class _Folder(BaseModel):
    editable: bool = False


class _DirectUrl(BaseModel):
    url: str
    subdirectory: str = ""
    vcs_info: _Checkout | None = None
    dir_info: _Folder | None = None


def own_source() -> InstallSource | None:
    """None if it cannot be told. The bare name is no answer: on PyPI it would be someone else's."""
    try:
        installed = metadata.distribution("memorybot")
        record = _DirectUrl.model_validate_json(installed.read_text("direct_url.json") or "")
    except (metadata.PackageNotFoundError, ValidationError):
        return None
    commit = record.vcs_info.commit_id if record.vcs_info and record.vcs_info.vcs == "git" else None
    if not (commit or record.dir_info):
        return None
    if record.url.startswith("file:"):
        try:
            return _from_clone(installed, record, commit)
        except MemorybotError:
            return None
    url = _web_url(record.url)
    return InstallSource(_git_spec(url, commit, record.subdirectory)) if url and commit else None


def _from_clone(
    installed: metadata.Distribution, record: _DirectUrl, commit: str | None
) -> InstallSource | None:
    folder = (Path(url2pathname(urlsplit(record.url).path)) / record.subdirectory).resolve()
    if not folder.is_dir():
        return None
    clone = Repository(folder)
    commit = clone.resolve(commit or "HEAD")
    urls = {name: web for name, url in clone.remote_urls().items() if (web := _web_url(url))}
    # An unpacked archive may lie inside some other repository.
    if not (commit and urls and clone.is_tracked(folder / "pyproject.toml")):
        return None
    holders = [
        name for name in urls if clone.run("for-each-ref", "--contains", commit, f"refs/remotes/{name}")
    ]
    remote = min(holders or urls, key=lambda name: name != REMOTE)
    warnings = []
    if not holders:
        warnings.append(
            f"Commit {commit[:10]} of {folder} is not on {remote}. Push it, or the job cannot install it."
        )
    if record.dir_info and clone.has_uncommitted(str(folder)):
        warnings.append(f"{folder} has uncommitted changes, which the job will not have.")
    if record.dir_info and not record.dir_info.editable and _differs(installed, folder):
        warnings.append(
            f"{folder} has changed since memorybot was installed from it, and the job gets its present commit."
            " Install it again to run the same one."
        )
    subdirectory = "/".join(folder.relative_to(clone.root).parts)
    return InstallSource(_git_spec(urls[remote], commit, subdirectory), warnings=tuple(warnings))


def _differs(installed: metadata.Distribution, folder: Path) -> bool:
    """An install from a folder records no commit, so only its files can tell."""
    return any(
        read_file(Path(file.locate()))
        != read_file(folder / file.as_posix().removeprefix("memorybot/_assets/"))
        for file in installed.files or ()
        if file.parts[0] == "memorybot" and file.suffix != ".pyc"
    )


def _web_url(url: str) -> str | None:
    """A runner has no SSH key, and knows none of this machine's host aliases."""
    if url.startswith(("https://", "http://")):
        url = without_credentials(url)
        return None if has_credentials(url) else url
    address = remote_address(url).removeprefix("ssh.")
    host = address.partition("/")[0]
    return f"https://{address}" if host.rpartition(".")[2].isalpha() and "." in host else None


def _git_spec(url: str, commit: str, subdirectory: str) -> str:
    return f"git+{url}@{commit}" + (f"#subdirectory={subdirectory}" if subdirectory else "")


@dataclass(frozen=True)
class Plan:
    """`missing_lines` are what a file that a person edited lacks: only they may change it."""

    outcome: Literal["created", "updated", "current", "edited"]
    source: InstallSource | None
    to_write: Workflow | None = None
    missing_lines: tuple[str, ...] = ()


def plan_workflow(root: Path, branch_prefix: str, spec: str | None) -> Plan:
    given = None if spec is None else given_source(spec, root)
    existing = read_workflow(root)
    earlier = existing.source() if existing else None
    source = given or (earlier if earlier and earlier.is_given else own_source() or earlier)
    text = render(source, branch_prefix)
    if existing is None:
        return Plan("created", source, Workflow(text))
    if existing.text == text:
        return Plan("current", source)
    if not existing.is_edited:
        return Plan("updated", source, Workflow(text, existing.newline))
    missing = []
    if source and not (earlier and earlier.spec == source.spec):
        missing.append(f"under the top `env:`, {source_line(source)}")
    if branch_prefix not in existing.branch_prefixes():
        missing.append(f"in the sync job's `if:`, {prefix_condition(branch_prefix)}")
    return Plan("edited", source, missing_lines=tuple(missing))


_SECRET_EXISTS = f"The repository has a {VARIABLE} secret already, which was left as it is."


@dataclass(frozen=True)
class TeamKey:
    """`key_file` is None if the team has a key and this machine lacks it.

    `lost_earlier_key` means that a rotation could not carry the key before it along.
    """

    is_new: bool
    is_rotation: bool
    lost_earlier_key: bool
    key_file: Path | None
    secret_is_stored: bool = False
    secret_note: str = ""

    @property
    def secret_is_kept(self) -> bool:
        """Beside a new key, a secret that was there before must be another one."""
        return self.secret_note == _SECRET_EXISTS and not self.is_new


@dataclass(frozen=True)
class Initialised:
    """`workflow` is None after a rotation, which leaves that file alone."""

    key: TeamKey
    workflow: Plan | None
    uncommitted: list[str]
    ignored: list[str]


def init(repository: Repository, rotate: bool, spec: str | None = None) -> Initialised:
    settings = load_settings(repository.root)
    only_rotates = rotate and settings.share_key and spec is None
    plan = None if only_rotates else plan_workflow(repository.root, settings.branch_prefix, spec)
    key = _set_up_key(repository, settings.share_key, rotate)
    if plan and plan.to_write:
        write_workflow(repository.root, plan.to_write)
    files = (SETTINGS_FILE, WORKFLOW_FILE) if plan else (SETTINGS_FILE,)
    ignored = [name for name in files if repository.is_ignored(name)]
    uncommitted = [name for name in files if name in ignored or repository.has_uncommitted(name)]
    return Initialised(key, plan, uncommitted, ignored)


def _set_up_key(repository: Repository, earlier: str | None, rotate: bool) -> TeamKey:
    public_key = earlier
    keys = team_keys(earlier) if earlier else []
    lost_earlier_key = bool(earlier and rotate and not keys)
    if rotate or not earlier:
        keys.insert(0, new_private_key())
        public_key = public_half(keys[0])
        _check_is_outside(repository, key_file(public_key))
        save_keys(keys)  # First: a public key without its private half would seal digests to nobody.
        _write_key(repository.root / SETTINGS_FILE, public_key)
    assert public_key
    check_public_key(public_key)
    path = key_file(public_key)
    stored, note = _store_secret(repository, keys, replace=rotate) if keys else (False, "")
    return TeamKey(
        public_key != earlier,
        bool(earlier and rotate),
        lost_earlier_key,
        path if path.exists() else None,
        stored,
        note,
    )


def _check_is_outside(repository: Repository, path: Path) -> None:
    if any(path.resolve().is_relative_to(root) for root in repository.worktrees()):
        raise MemorybotError(
            f"The private key would be saved in {path.parent}, which is inside this repository.",
            "Set XDG_CONFIG_HOME to a folder outside it, and run this again.",
        )


def _write_key(path: Path, public_key: str) -> None:
    if path.is_symlink():
        raise MemorybotError(f"{path} is a symlink.", "Replace it with a file, and run this again.")
    data = read_file(path)
    encoding = encoding_of(data)
    text = data.decode(encoding)
    mark = "\ufeff" if text.startswith("\ufeff") else ""
    newline = "\r\n" if "\r\n" in text else "\n"
    text = text.removeprefix(mark)
    document = tomlkit.parse(text)
    if "share_key" in document:
        document["share_key"] = public_key
        text = document.as_string()
    else:
        addition = assets.render("settings.toml.j2", key=public_key, is_new=not text)
        text = _with_top_level(text, addition.replace("\n", newline), newline)
    write_file(path, (mark + text).encode(encoding), 0o644)


def _with_top_level(text: str, addition: str, newline: str) -> str:
    gap = newline * (2 - text.endswith("\n")) if text else ""
    appended = text + gap + addition
    # After a table's header, such as [slack_ids], a key would belong to that table.
    return appended if "share_key" in tomllib.loads(appended) else addition + newline + text


def _store_secret(repository: Repository, keys: list[str], replace: bool) -> tuple[bool, str]:
    if not has_token():
        return False, "No GitHub token is set."
    try:
        github = GitHub(repository.address())
        # A secret cannot be read back, so replacing one may destroy the only copy of a key.
        if not replace and has_secret(github, VARIABLE):
            return False, _SECRET_EXISTS
        set_secret(github, VARIABLE, ",".join(keys))
    except MemorybotError as error:
        return False, error.cause
    return True, ""
