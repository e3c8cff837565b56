"""lefthook rewrites its hook files at will, so memorybot registers in its local configuration."""

from pathlib import Path

import yaml

from memorybot.disk import read_file, write_file
from memorybot.git import Repository
from memorybot.install import block
from memorybot.install.footprint import Footprint
from memorybot.install.script import calls_us, git_command
from memorybot.install.site import Site
from memorybot.parsing import yaml_value

_STEMS = ("lefthook", ".lefthook", ".config/lefthook")
_YAML = (".yml", ".yaml")
_SUFFIXES = (*_YAML, ".toml", ".json", ".jsonc")


def wrote(hook_file: Path) -> bool:
    return b"call_lefthook" in read_file(hook_file)


def _existing(root: Path, part: str) -> list[Path]:
    names = (root / f"{stem}{part}{suffix}" for stem in _STEMS for suffix in _SUFFIXES)
    return [path for path in names if path.is_file()]


def local_file(root: Path) -> Path:
    """It must begin with a dot if the main file does."""
    main = next(iter(_existing(root, "")), root / "lefthook.yml")
    return next(iter(_existing(root, "-local")), main.with_name(f"{main.stem}-local.yml"))


def registered_in(root: Path, hook: str) -> Path | None:
    def texts(path: Path) -> str:
        return read_file(path).decode(errors="replace").replace('\\"', '"')

    paths = [*_existing(root, ""), *_existing(root, "-local")]
    return next((path for path in paths if calls_us(texts(path), hook)), None)


def _entry(hook: str) -> str:
    command = {"run": git_command(hook), **({"use_stdin": True} if hook == "post-rewrite" else {})}
    return yaml.safe_dump({hook: {"commands": {"memorybot": command}}}, width=1000)


def _load(content: bytes) -> object:
    try:
        return yaml_value(content.decode()) or {}
    except ValueError:
        return None


def register(repository: Repository, footprint: Footprint, hook: str) -> Site:
    if known := registered_in(repository.root, hook):
        return Site(hook, known)
    path = local_file(repository.root)
    content, entry = read_file(path), _entry(hook)
    changed = block.extended(content, entry.encode())
    before = _load(content)
    only_adds = (
        isinstance(before, dict) and hook not in before and _load(changed) == before | yaml.safe_load(entry)
    )
    if not (only_adds and path.suffix in _YAML and repository.is_private(path)):
        return Site(hook, None, f"lefthook runs this hook. Merge this into {path.name}:", entry)
    footprint.touch(path)
    footprint.hide(path, repository.root)
    write_file(path, changed, 0o644)
    return Site(hook, path)


def unregister(root: Path, footprint: Footprint, hook: str) -> bool:
    return footprint.remove_lines(local_file(root), _entry(hook).encode())
