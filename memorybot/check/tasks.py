"""Finds the calls of scripts, make targets and their like that their manifests no longer define."""

import posixpath
import re
from collections.abc import Iterator
from functools import cache, partial

from memorybot.check.lines import Line, home_of
from memorybot.check.mentions import Mention, named_folders
from memorybot.check.past import Snapshot
from memorybot.check.subject import Subject
from memorybot.knowledge.commands import Call, calls_in
from memorybot.knowledge.manifests import Defined, defined, defines, is_manifest, mise_scripts, runners_of
from memorybot.knowledge.runners import needs_run
from memorybot.knowledge.tree import folders_above
from memorybot.records import Finding


def stale_tasks(subject: Subject) -> Iterator[Finding]:
    tasks = Tasks(subject)
    for line in subject.lines:
        for call in calls_in(line.text, line.is_shell) if line.language is None or line.is_shell else ():
            mention = Mention(line, call.start, line.text[call.start : call.end], "task")
            if not tasks.is_sound(call, line) and (finding := tasks.judge(call, mention)):
                yield finding


class Tasks:
    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self._files = subject.files
        self._manifests = cache(self._find_manifests)
        self._old_words = cache(self._read_old_words)
        self._defined = cache(self._read)

    def _find_manifests(self, runner: str, then: Snapshot | None) -> list[str]:
        paths = then.changed if then else self._subject.code
        found = [path for path in paths if is_manifest(runner, path)]
        return list(dict.fromkeys([*found, *self._manifests(runner, None)])) if then else found

    def _read_old_words(self, runner: str) -> bytes:
        """Return the words of the runner's earlier manifests, which rule out most names at little cost."""
        versions = self._subject.past.contents(partial(is_manifest, runner))
        return b" ".join({word for _, data in versions for word in data.split()})

    def _read(self, runner: str, path: str, then: Snapshot | None) -> Defined:
        if then is None:
            return defined(runner, path, self._files.entries, self._files.content)
        return defined(runner, path, then.paths, then.read) if path in then.paths else {}

    def _holders(self, call: Call, then: Snapshot | None = None) -> Iterator[tuple[str, str]]:
        """Yield the runner and the path of each manifest that defines it. One that could define anything does now."""
        for runner in runners_of(call.runner):
            for path in self._manifests(runner, then):
                tasks = self._defined(runner, path, then)
                if call.name in tasks if then else defines(tasks, call.name):
                    yield runner, path
        if call.runner == "mise":
            paths, read = (then.paths, then.read) if then else (self._files.paths, self._files.content)
            yield from (("mise", "mise.toml") for name in mise_scripts(paths, read) if name == call.name)

    def is_sound(self, call: Call, line: Line) -> bool:
        """Tell whether it is defined in the folder of the line's file, where the line names no other."""
        is_placed = call.options.folder or call.options.packages or "cd " in f"{line.text} {line.context}"
        return not is_placed and any(_folder(path) == home_of(line.file) for _, path in self._holders(call))

    def exists(self, call: Call) -> bool:
        return any(self._holders(call))

    def judge(self, call: Call, mention: Mention) -> Finding | None:
        word = call.name.rpartition(":")[2].encode()
        if call.runner != "mise" and not any(
            word in self._old_words(runner) for runner in runners_of(call.runner)
        ):
            return None
        now = {_folder(path) for _, path in self._holders(call)}
        for then in self._subject.written(mention.line, mention.text):
            if not (holders := list(self._holders(call, then))):
                continue
            # With no folder to go by, or none left of those meant, it holds while any package has it.
            meant = _meant(call, mention.line, {_folder(path) for _, path in holders})
            is_known = meant and all(folder in self._subject.now.folders for folder in meant)
            if (now & meant if is_known else now) or mention.is_negated or self._is_installed(call):
                return None
            runner, path = next((pair for pair in holders if _folder(pair[1]) in meant), holders[0])
            # Once its package has left the repository, a program may come from anywhere.
            if runner == "console" and path not in self._subject.now:
                return None
            return self._finding(call, mention, then, runner, path)
        return None

    def _is_installed(self, call: Call) -> bool:
        """`yarn tsc` and `uv run pytest` run a dependency's program if there is no such script."""
        word = re.compile(rf"""["']{re.escape(call.name)}(?:["']: *["'][~^\d]|[<>=~\[])""".encode())
        manifests = (path for runner in runners_of(call.runner) for path in self._manifests(runner, None))
        may_be_program = call.runner in ("package-or-program", "console")
        return may_be_program and any(word.search(self._files.content(path)) for path in manifests)

    def _finding(self, call: Call, mention: Mention, then: Snapshot, runner: str, path: str) -> Finding:
        def tasks_in(data: bytes) -> Defined:
            return defined(runner, path, then.paths, partial(_read_with, then, path, data))

        change = then.loss([path], lambda _, data: call.name in tasks_in(data))
        before, after = map(tasks_in, then.versions(change)) if change else ({}, {})
        body, commit = before.get(call.name), change and change.commit
        heirs = [name for name in after.keys() - before.keys() if body and after[name] == body]
        if len(heirs) != 1 or heirs[0] not in self._defined(runner, path, None):
            return mention.finding("deleted", f"is no longer defined in `{path}`", commit=commit)
        start = mention.text.removesuffix(call.name)
        start += "run " if call.tool and " run" not in start and needs_run(call.tool, heirs[0]) else ""
        return mention.finding("moved", f"is now `{heirs[0]}` in `{path}`", start + heirs[0], commit)


def _read_with(then: Snapshot, manifest: str, data: bytes, path: str) -> bytes:
    return data if path == manifest else then.read(path)


def _folder(manifest: str) -> str:
    return re.sub(r"(?:^|/)(?:\.config|\.?mise)(?:/.*)?$", "", posixpath.dirname(manifest))


def _meant(call: Call, line: Line, folders: set[str]) -> set[str]:
    """Return those of the folders that the line or the text above it names, or else the nearest to its file."""
    if options := " ".join(filter(None, [call.options.folder, *call.options.packages])):
        return named_folders(folders, re.sub(r"@[\w-]+/", "", options))
    named = named_folders(folders, f"{line.text[: call.start]} {line.text[call.end :]} {line.context}")
    home = home_of(line.file)
    return named.union([folder for folder in (home, *folders_above(home), "") if folder in folders][:1])
