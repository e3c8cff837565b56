"""The tasks that a runner's files define, as glob patterns. `*` means that a file could define any."""

import json
import posixpath
import re
import tomllib
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import yaml

from memorybot.text import decoded

ANY = "*"

_FILES = {
    "package": r"package\.(?:json|json5|yaml)",
    "make": r"(?:GNUm|M|m)akefile(?:\.\w+)?|[^/]+\.(?:mk|make)|CMakeLists\.txt",
    "just": r"\.?[Jj]ustfile|[^/]+\.just",
    "task": r"[Tt]askfile(?:\.\w+)?\.ya?ml",
    "mise": r"\.?mise(?:\.\w+)*\.toml|\.?mise/(?:config[\w.]*|conf\.d/[^/]+)\.toml",
}
_MANIFESTS = {runner: re.compile(rf"(?:^|/)(?:{names})$") for runner, names in _FILES.items()}
RUNNERS = tuple(_FILES)
_MISE_FOLDERS = ("mise-tasks", ".mise-tasks", "mise/tasks", ".mise/tasks", ".config/mise/tasks")

_MAKE_RULE = re.compile(r"^ *([^\s:#=][^:#=\n]*)::?(?![:=])", re.MULTILINE)
_MAKE_VARIABLE = re.compile(r"\$[({]([\w-]+)[)}]")
_MAKE_SETTING = re.compile(r"^ *(?:export +)?([\w-]+) *[:?+!]*=(.*)", re.MULTILINE)
_MAKE_INCLUDE = re.compile(r"^ *include +(.*)", re.MULTILINE)
_JUST_NAME = re.compile(r"^(?:(?:alias|mod\??) +([\w-]+)|@?([\w-]+)[^:\n]*:(?!=))", re.MULTILINE)
_MISE_ALIAS = re.compile(r"^\W+mise\W+alias(?:es)?\s*=(.*)", re.MULTILINE | re.IGNORECASE)


def is_manifest(runner: str, path: str) -> bool:
    return bool(_MANIFESTS[runner].search(path))


def defined(runner: str, path: str, paths: Iterable[str], read: Callable[[str], bytes]) -> set[str]:
    """For one manifest among a commit's `paths`. What cannot be understood could define anything."""
    try:
        text = decoded(read(path))
        match runner:
            case "package":
                return set(json.loads(text).get("scripts", ()))
            case "make":
                return set(_make_targets(path, text, paths))
            case "just":
                return {each for alias, recipe in _JUST_NAME.findall(text) for each in _just(alias, recipe)}
            case "task":
                return set(_taskfile(yaml.safe_load(text)))
        return set(_mise(tomllib.loads(text), paths, read))
    except (ValueError, TypeError, AttributeError, RecursionError, yaml.YAMLError):
        return {ANY}


def mise_scripts(paths: Iterable[str], read: Callable[[str], bytes]) -> set[str]:
    return set(_file_tasks(_MISE_FOLDERS, paths, read))


def _just(other: str, recipe: str) -> tuple[str, ...]:
    return (other, f"{other}:*") if other else (recipe,)


def _make_targets(path: str, text: str, paths: Iterable[str]) -> Iterator[str]:
    text = re.sub(r"\\\r?\n", " ", text)
    included = {posixpath.basename(name) for line in _MAKE_INCLUDE.findall(text) for name in line.split()}
    known = {posixpath.basename(each) for each in paths if is_manifest("make", each)} if included else set()
    unread = {name for name in included - known if not name.startswith(".env")}
    if (
        unread
        or path.endswith((".txt", ".am", ".in", ".PL"))
        or re.search(r"\$\(eval|^\.DEFAULT *:", text, re.M)
    ):
        yield ANY
    values: dict[str, str] = {}
    for name, value in _MAKE_SETTING.findall(text):
        values[name] = f"{values.get(name, '')} {value.partition('#')[0]}".strip()
    for targets in _MAKE_RULE.findall(text):
        expanded = _MAKE_VARIABLE.sub(lambda variable: values.get(variable[1], ANY), targets)
        # What is left is computed when make runs.
        yield from re.sub(r"\$[({].*[)}]|%", ANY, expanded).split()


def _listed(value: Any) -> list[str]:
    return [value] if isinstance(value, str) else [str(each) for each in value or ()]


def _named(tasks: dict[str, Any], key: str) -> Iterator[str]:
    for name, task in tasks.items():
        yield str(name)
        if isinstance(task, dict):
            yield from _listed(task.get(key))


def _taskfile(content: dict[str, Any]) -> Iterator[str]:
    yield from _named(content.get("tasks") or {}, "aliases")
    includes = content.get("includes") or {}
    for namespace in _named(includes, "aliases"):
        yield from (namespace, f"{namespace}:*")
    if any(isinstance(each, dict) and each.get("flatten") for each in includes.values()):
        yield ANY


def _mise(content: dict[str, Any], paths: Iterable[str], read: Callable[[str], bytes]) -> Iterator[str]:
    yield from _named(content.get("tasks", {}), "alias")
    for include in _listed(content.get("task_config", {}).get("includes")):
        name = posixpath.normpath(include)
        if re.search(r"[:*{]|^\.\.|^[/~]", name):
            yield ANY
        for path in paths:
            if name.endswith(".toml") and f"/{path}".endswith(f"/{name}"):
                yield from _named(tomllib.loads(decoded(read(path))), "alias")
        yield from _file_tasks([name], paths, read)


def _file_tasks(folders: Iterable[str], paths: Iterable[str], read: Callable[[str], bytes]) -> Iterator[str]:
    """`test/unit.sh` in a folder of tasks is `test:unit`."""
    for folder in folders:
        for path in paths:
            if inside := f"/{path}".partition(f"/{folder}/")[2]:
                yield posixpath.splitext(inside)[0].removesuffix("/_default").replace("/", ":")
                for aliases in _MISE_ALIAS.findall(decoded(read(path), "replace")):
                    yield from re.findall(r"[\w:-]+", aliases)
