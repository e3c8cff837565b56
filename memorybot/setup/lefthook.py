"""Registers git hooks in lefthook's local settings, where lefthook manages them."""

from pathlib import Path

import yaml

from memorybot.disk import read_file, write_file
from memorybot.git import Repository
from memorybot.parsing import yaml_value
from memorybot.setup.install_record import HookSite, InstallRecord, add_to_block
from memorybot.setup.script import calls_spool, git_command
from memorybot.text import decoded

_STEMS = ("lefthook", ".lefthook", ".config/lefthook")
_YAML_SUFFIXES = (".yml", ".yaml")
_SUFFIXES = (*_YAML_SUFFIXES, ".toml", ".json", ".jsonc")


def register_with_lefthook(repository: Repository, record: InstallRecord, hook: str) -> HookSite:
    """Add the hook to lefthook's local file if that changes nothing else, or else leave it to the person."""
    if known := registered_in_lefthook(repository.root, hook):
        return HookSite(hook, known)
    path = lefthook_local_file(repository.root)
    content, entry = read_file(path), lefthook_entry(hook)
    changed = add_to_block(content, entry.encode())
    before = _load(content)
    only_adds = (
        isinstance(before, dict) and hook not in before and _load(changed) == before | yaml.safe_load(entry)
    )
    if not (only_adds and path.suffix in _YAML_SUFFIXES and repository.is_private(path)):
        return HookSite(hook, None, f"lefthook runs this hook. Merge this into {path.name}:", entry)
    record.touch(path)
    record.hide(path, repository.root)
    write_file(path, changed, 0o644)
    return HookSite(hook, path)


def registered_in_lefthook(root: Path, hook: str) -> Path | None:
    """Return the one of lefthook's settings files that calls memorybot for this hook."""
    for path in (*_existing(root, ""), *_existing(root, "-local")):
        if calls_spool(decoded(read_file(path), "replace").replace('\\"', '"'), hook):
            return path
    return None


def lefthook_local_file(root: Path) -> Path:
    """Return the path of lefthook's uncommitted settings. Its name must begin with a dot if the main file's does."""
    main = next(iter(_existing(root, "")), root / "lefthook.yml")
    return next(iter(_existing(root, "-local")), main.with_name(f"{main.stem}-local.yml"))


def lefthook_entry(hook: str) -> str:
    command = {"run": git_command(hook), **({"use_stdin": True} if hook == "post-rewrite" else {})}
    return yaml.safe_dump({hook: {"commands": {"memorybot": command}}}, width=1000)


def _existing(root: Path, ending: str) -> list[Path]:
    paths = (root / f"{stem}{ending}{suffix}" for stem in _STEMS for suffix in _SUFFIXES)
    return [path for path in paths if path.is_file()]


def _load(content: bytes) -> object:
    try:
        return yaml_value(decoded(content)) or {}
    except ValueError:
        return None
