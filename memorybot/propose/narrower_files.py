"""The skills, commands and folders' files that a model may choose for a rule, in place of the root file."""

import posixpath
from collections.abc import Sequence
from functools import cached_property

from memorybot.knowledge.index import nearest
from memorybot.knowledge.paths import is_command, is_for_agents
from memorybot.knowledge.tree import is_within
from memorybot.propose.places import Places
from memorybot.records import Lesson, Passage
from memorybot.text import cut_middle, one_line

_MOST_OFFERED = 6
_NEAREST = 3
_PURPOSE_LENGTH = 160


class NarrowerFiles:
    def __init__(self, places: Places) -> None:
        self._places = places

    def for_lesson(self, lesson: Lesson, passages: Sequence[Passage]) -> dict[str, str]:
        """Return the likeliest, each with when it is loaded. `passages` are those on the lesson's subject."""
        purposes, places = self._purposes, self._places
        if lesson.procedure or not purposes:
            return {}
        paths = list(purposes)
        (ranked,) = nearest([lesson.text], [f"{path} {purpose}" for path, purpose in purposes.items()])
        likely = dict.fromkeys(
            [
                *self._in_use(lesson),
                *(paths[number] for number in ranked[:_NEAREST]),
                *(passage.file for passage in passages if passage.file in purposes),
            ]
        )
        offered = [path for path in likely if places.is_seen(path, lesson) and self._is_editable(path)]
        return {path: purposes[path] for path in offered[:_MOST_OFFERED]}

    def _is_editable(self, path: str) -> bool:
        places = self._places
        is_ours = is_command(path) or places.is_instruction_file(path)
        return is_ours and bool(places.files.document(path).lines) and not places.files.why_generated(path)

    def _in_use(self, lesson: Lesson) -> list[str]:
        """Return those that were loaded when it was said, going by the skill in use and the files under work."""
        loading, settings = self._places.loading, [quote.origin.setting for quote in lesson.quotes]
        names = {setting.skill.lower() for setting in settings} - {""}
        touched = {file for setting in settings for file in setting.files}
        found = [
            *(skill.file for name in sorted(names) if (skill := self._places.skills.named(name))),
            *(
                path
                for path in self._commands
                if posixpath.basename(path).lower().removesuffix(".md") in names
            ),
            *(
                path
                for folder, paths in loading.folders.items()
                if any(is_within(file, folder) for file in touched)
                for path in paths
            ),
            *(rule.file for rule in loading.rules if any(map(rule.matches, touched))),
        ]
        return [path for path in found if path in self._purposes]

    @cached_property
    def _commands(self) -> list[str]:
        return [real for _, real in self._places.files.walk(".claude/commands") if is_command(real)]

    @cached_property
    def _purposes(self) -> dict[str, str]:
        files, loading = self._places.files, self._places.loading
        purposes = {
            path: f"loaded for work in {folder}/"
            for folder, paths in loading.folders.items()
            for path in paths
            # A docs/agents.md is likelier a page about agents than one for them.
            if files.behind_shim(path) == path and not (is_for_agents(path) and path.islower())
        }
        purposes |= {rule.file: f"loaded for {', '.join(rule.globs)}" for rule in loading.rules if rule.globs}
        for kind, paths in (("a skill", files.skills), ("a command", self._commands)):
            purposes |= {path: f"{kind}. {files.document(path).field('description')}" for path in paths}
        return {
            path: cut_middle(one_line(purpose), _PURPOSE_LENGTH)
            for path, purpose in purposes.items()
            if path not in loading.always_by_any
        }
