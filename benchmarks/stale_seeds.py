"""Changes that make a sound reference stale. They are chosen by plain text search, with none of memorybot's code."""

import posixpath
import random
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

Git = Callable[..., str]
Changes = dict[str, bytes | None]

_INSTRUCTIONS = re.compile(r"(?:^|/)(?:CLAUDE|AGENTS)\.md$")
_CALL = re.compile(r"(make|just|(?:npm|pnpm|bun|yarn) run|pnpm) ([a-z][\w:-]*)")
_SYMBOL = re.compile(r"([a-z]+(?:[A-Z_][a-z]+)+|(?:[A-Z][a-z]+){2,})(?:\(\))?")
_SOURCES = [f"*.{extension}" for extension in ("py", "ts", "tsx", "mts", "js", "mjs", "go", "rs", "swift")]


@dataclass(frozen=True)
class Seed:
    """Some `changes`, where None deletes a file, after which a line's `name` is stale. It may have a `successor`."""

    kind: str
    file: str
    line: int
    name: str
    changes: Changes
    successor: str = ""


def seeds(root: Path, files: list[str], git: Git, count: int) -> Iterator[Seed]:
    """Yield at most `count` seeds of each kind, from the code spans of CLAUDE.md and AGENTS.md files."""
    spans = [
        (file, number, span)
        for file in files
        if _INSTRUCTIONS.search(file) and not (root / file).is_symlink()
        for number, text in enumerate((root / file).read_text().split("\n"), 1)
        for span in re.findall(r"`([^`]+)`", text)
    ]
    random.Random(0).shuffle(spans)
    for make in (_paths, _tasks, _symbols) if count else ():
        made = (list(make(root, files, git, *span)) for span in spans)
        for _, pair in zip(range(count), filter(None, made), strict=False):
            yield from pair


def _paths(root: Path, files: list[str], _git: Git, file: str, line: int, span: str) -> Iterator[Seed]:
    path = posixpath.join(posixpath.dirname(file), span)
    if "/" in span and path in files and not _INSTRUCTIONS.search(path):
        new = f"renamed-{posixpath.basename(path)}"
        moved: Changes = {
            path: None,
            posixpath.join(posixpath.dirname(path), new): (root / path).read_bytes(),
        }
        yield Seed("deleted file", file, line, span, {path: None})
        yield Seed("renamed file", file, line, span, moved, new)


def _tasks(root: Path, files: list[str], _git: Git, file: str, line: int, span: str) -> Iterator[Seed]:
    if not (call := _CALL.match(span)):
        return
    runner, name = call.groups()
    manifest = {"make": "Makefile", "just": "justfile"}.get(runner, "package.json")
    form = rf'^(\s+"){name}(?=":)' if manifest == "package.json" else rf"^(){name}(?=[: ])"
    changes: Changes = {}
    for path in (path for path in files if posixpath.basename(path) == manifest):
        text, times = re.subn(
            form.encode(), rf"\1{name}-all".encode(), (root / path).read_bytes(), flags=re.M
        )
        changes |= {path: text} if times else {}
    if changes:
        yield Seed("renamed task", file, line, name, changes, f"{name}-all")


def _symbols(root: Path, _files: list[str], git: Git, file: str, line: int, span: str) -> Iterator[Seed]:
    if not (symbol := _SYMBOL.fullmatch(span)):
        return
    name = symbol[1]
    if git("grep", "-lE", rf"\b(def|class|function|func|fn|struct) {name}\b", "--", *_SOURCES):
        users = git("grep", "-lwI", name, "--", ":!*.md", ":!*.mdx", ":!*.mdc").splitlines()
        word = re.compile(rf"\b{name}\b".encode())
        renamed: Changes = {
            path: word.sub(f"{name}Next".encode(), (root / path).read_bytes()) for path in users
        }
        yield Seed("renamed symbol", file, line, name, renamed, f"{name}Next")
