"""Sets a repository up for its team: the settings file, the workflow, and the key for sharing."""

import tomllib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import tomlkit

from memorybot import assets
from memorybot.config import SETTINGS_FILE, WORKFLOW_FILE, load_settings
from memorybot.disk import read_file, write_file
from memorybot.errors import MemorybotError
from memorybot.git import Repository, remote_address
from memorybot.github.connection import GitHub
from memorybot.github.locate import name_in_remote
from memorybot.github.pulls import has_secret, set_secret
from memorybot.setup.own_source import own_source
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
    prefix_condition,
    read_workflow,
    render,
    source_line,
    write_workflow,
)
from memorybot.text import encoding_of

_SECRET_EXISTS = f"The repository has a {VARIABLE} secret already, which was left as it is."


@dataclass(frozen=True)
class WorkflowPlan:
    """What becomes of the workflow file. One that a person edited is left to them, with its `missing_lines`."""

    outcome: Literal["created", "updated", "current", "edited"]
    source: InstallSource | None
    to_write: Workflow | None = None
    missing_lines: tuple[str, ...] = ()


@dataclass(frozen=True)
class TeamKey:
    """What became of the team's key.

    `key_file` is None if the team has a key and this machine lacks it.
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
        """Whether the secret that was there may hold this key. Beside a new key, it must be another one."""
        return self.secret_note == _SECRET_EXISTS and not self.is_new


@dataclass(frozen=True)
class Initialised:
    """What `init` did. `workflow` is None after a rotation, which leaves that file alone.

    `foreign_host` is the remote's host, if that is not GitHub.
    """

    key: TeamKey
    workflow: WorkflowPlan | None
    uncommitted: list[str]
    ignored: list[str]
    foreign_host: str | None


def init(repository: Repository, rotate: bool, spec: str | None = None) -> Initialised:
    """Write the team's key and the workflow. `spec` names the memorybot that the workflow is to install."""
    settings = load_settings(repository.root)
    only_rotates = rotate and settings.share_key and spec is None
    plan = None if only_rotates else _plan_workflow(repository.root, settings.branch_prefix, spec)
    key = _set_up_key(repository, settings.share_key, rotate)
    if plan and plan.to_write:
        write_workflow(repository.root, plan.to_write)
    files = (SETTINGS_FILE, WORKFLOW_FILE) if plan else (SETTINGS_FILE,)
    ignored = [name for name in files if repository.is_ignored(name)]
    uncommitted = [name for name in files if name in ignored or repository.has_uncommitted(name)]
    return Initialised(key, plan, uncommitted, ignored, _foreign_host(repository))


def _foreign_host(repository: Repository) -> str | None:
    with suppress(MemorybotError):  # A bad GITHUB_API_URL is reported with the secret.
        if not name_in_remote(repository):
            hosts = (remote_address(url).partition("/")[0] for url in repository.origin_urls())
            return next(filter(None, hosts), None)
    return None


def _plan_workflow(root: Path, branch_prefix: str, spec: str | None) -> WorkflowPlan:
    given = None if spec is None else given_source(spec, root)
    existing = read_workflow(root)
    earlier = existing.source() if existing else None
    source = given or (earlier if earlier and earlier.is_given else own_source() or earlier)
    text = render(source, branch_prefix)
    if existing is None:
        return WorkflowPlan("created", source, Workflow(text))
    if existing.text == text:
        return WorkflowPlan("current", source)
    if not existing.is_edited:
        return WorkflowPlan("updated", source, Workflow(text, existing.newline))
    missing = []
    if source and not (earlier and earlier.spec == source.spec):
        missing.append(f"under the top `env:`, {source_line(source)}")
    if branch_prefix not in existing.branch_prefixes():
        missing.append(f"in the sync job's `if:`, {prefix_condition(branch_prefix)}")
    return WorkflowPlan("edited", source, missing_lines=tuple(missing))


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
        is_new=public_key != earlier,
        is_rotation=bool(earlier and rotate),
        lost_earlier_key=lost_earlier_key,
        key_file=path if path.exists() else None,
        secret_is_stored=stored,
        secret_note=note,
    )


def _check_is_outside(repository: Repository, path: Path) -> None:
    if any(path.resolve().is_relative_to(root) for root in repository.worktrees()):
        raise MemorybotError(
            f"The private key would be saved in {path.parent}, which is inside this repository.",
            "Set XDG_CONFIG_HOME to a folder outside it, and run this again.",
        )


def _write_key(path: Path, public_key: str) -> None:
    """Set `share_key` in the settings file, and keep every other byte."""
    if path.is_symlink():
        raise MemorybotError(f"{path} is a symlink.", "Replace it with a file, and run this again.")
    data = read_file(path)
    encoding = encoding_of(data)
    text = data.decode(encoding)
    bom = "\ufeff" if text.startswith("\ufeff") else ""
    newline = "\r\n" if "\r\n" in text else "\n"
    text = text.removeprefix(bom)
    document = tomlkit.parse(text)
    if "share_key" in document:
        document["share_key"] = public_key
        text = document.as_string()
    else:
        addition = assets.render("settings.toml.j2", key=public_key, is_new=not text)
        addition = addition.replace("\n", newline)
        gap = newline * (2 - text.endswith("\n")) if text else ""
        appended = text + gap + addition
        # After a table's header, such as [slack_ids], a key would belong to that table.
        text = appended if "share_key" in tomllib.loads(appended) else addition + newline + text
    write_file(path, (bom + text).encode(encoding), 0o644)


def _store_secret(repository: Repository, keys: list[str], replace: bool) -> tuple[bool, str]:
    """Store the keys as an Actions secret. Return whether that was done, and if not, why."""
    try:
        github = GitHub(repository, asks_gh=True)
        # A secret cannot be read back, so replacing one may destroy the only copy of a key.
        if not replace and has_secret(github, VARIABLE):
            return False, _SECRET_EXISTS
        set_secret(github, VARIABLE, ",".join(keys))
    except MemorybotError as error:
        return False, error.cause
    return True, ""
