"""Which file a lesson belongs in, and who loads what is written where."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

from memorybot.knowledge.edit import NoPlaceError, apply_edit
from memorybot.knowledge.files import Files, is_for_people
from memorybot.knowledge.loading import Loading
from memorybot.knowledge.markdown import Document
from memorybot.knowledge.path_rules import MECHANISMS, Mechanism, PathRule
from memorybot.knowledge.paths import file_kind, is_editable, is_for_agents, slug
from memorybot.knowledge.tree import folders_above, is_within
from memorybot.propose.skill_places import SkillPlaces
from memorybot.propose.subject import EVERYWHERE, Subjects
from memorybot.records import Edit, Lesson, Passage
from memorybot.wording import terms

_FILE_TYPE = re.compile(r"(?:\*\*/)?\*\.\w+")
_PLAIN_FOLDER = re.compile(r"\w[\w./-]*", re.ASCII)


@dataclass(frozen=True)
class Place:
    """A file that does not exist yet starts as `template`."""

    file: str
    template: str = ""


class Places:
    """`target` is the root instruction file, and `agents` has the agent of each session."""

    def __init__(self, files: Files, target: str, agents: Sequence[str]) -> None:
        self.files = files
        self.target = target
        self.loading = Loading(files, target, agents)
        self.skills = SkillPlaces(files, self.loading)
        self.subjects = Subjects(files)
        self._subject = cache(self.subjects.of)
        self.place_for = cache(self._place_for)
        self.edited = cache(self._edited)

    def target_for(self, lesson: Lesson) -> Place:
        """Return the root file that the corrected agent loads, which may be a new one."""
        file = self.loading.root_file(lesson.agent)
        return Place(file, self.loading.opening(file))

    def is_seen(self, file: str, lesson: Lesson) -> bool:
        """Return False for an instruction file or skill that only other agents than the corrected one load."""
        return self.loading.sees(lesson.agent, file)

    def file_for(self, lesson: Lesson) -> str:
        return self.place_for(lesson).file

    def _place_for(self, lesson: Lesson) -> Place:
        if lesson.procedure:
            name = lesson.procedure.name
            existing = self.skills.named(name, lesson.agent)
            file = existing.file if existing else self.skills.new_file(slug(name), lesson.file, lesson.agent)
            return Place(file) if file else self.target_for(lesson)
        if lesson.file and not lesson.quotes and (place := self._as_proposed(lesson.file)):
            return place
        if skill := self.skills.corrected_by(lesson):
            return Place(skill.file)
        paths, readers = self._subject(lesson), self.loading.readers(lesson.agent)
        if file := self._scoped_file(paths, readers):
            return Place(file)
        rules = self._usable_rules(readers)
        new_rule = self._rule_for(self.subjects.folder_of(paths), rules[0].mechanism) if rules else None
        return new_rule or self.target_for(lesson)

    def _as_proposed(self, file: str) -> Place | None:
        """The ledger has neither the words nor the sessions by which a lesson was placed."""
        if file_kind(file) == "root":
            return Place(self.files.behind_shim(file)) if self.files.real(file) == file else None
        if self.files.real(file) == file:
            is_scoped = any(file in each for each in self.loading.folders.values())
            return Place(file) if is_for_agents(file) or is_scoped or self.is_instruction_file(file) else None
        folders = {folder for path in self.files.ours for folder in folders_above(path)}
        named = (folder for folder in sorted(folders) if f"/{slug(folder)}." in file)
        places = (self._rule_for(folder, mechanism) for folder in named for mechanism in MECHANISMS)
        return next((each for each in places if each and each.file == file), None)

    def _scoped_file(self, paths: Sequence[str], readers: Sequence[str]) -> str | None:
        """The narrowest. A folder's own file comes before a rule file that reaches as far."""
        found = [*self._folder_files(paths, readers), *self._rule_files(paths, readers)] if paths else []
        by_hand = (each for each in found if not self.files.why_generated(each[1]))
        return max(by_hand, key=lambda each: each[0].count("/"), default=("", None))[1]

    def _folder_files(self, paths: Sequence[str], readers: Sequence[str]) -> Iterator[tuple[str, str]]:
        for folder in folders_above(f"{self.subjects.folder_of(paths)}/"):
            first, *others = (self.loading.in_folder(agent, folder) for agent in readers)
            for file in first:
                if all(file in each for each in others) and self.is_instruction_file(file):
                    behind = self.files.behind_shim(file)
                    is_its_own = is_within(behind, folder) and not is_for_people(posixpath.basename(behind))
                    yield (
                        folder,
                        behind if is_its_own and all(behind in each for each in (first, *others)) else file,
                    )

    def _rule_files(self, paths: Sequence[str], readers: Sequence[str]) -> Iterator[tuple[str, str]]:
        for rule in sorted(self._usable_rules(readers), key=lambda each: len(each.globs)):
            near = [each for each in rule.folders if is_within(paths[0], each) or is_within(each, paths[0])]
            if near and self._reaches(rule, paths):
                yield max(near, key=len), rule.file

    def _usable_rules(self, readers: Sequence[str]) -> list[PathRule]:
        """Each agent has its own kind, so none serves a team of several."""
        return [rule for rule in self.loading.rules if rule.globs and set(readers) == {rule.mechanism.agent}]

    def _reaches(self, rule: PathRule, paths: Sequence[str]) -> bool:
        """Each of these files, and most files of each of these folders, not counting docs that it skips."""
        groups = (self.files.inside(path) or (path,) for path in paths)
        counted = (
            [rule.matches(p) for p in group if rule.matches(p) or not p.endswith(".md")] for group in groups
        )
        return all(any(each) and 2 * sum(each) >= len(each) for each in counted)

    def _rule_for(self, folder: str, mechanism: Mechanism) -> Place | None:
        if not _PLAIN_FOLDER.fullmatch(folder):
            return None
        file = self.files.vacancy(f"{mechanism.folder}/{slug(folder)}{mechanism.suffix}")
        return (
            Place(file, mechanism.template(folder)) if file and not self.files.why_generated(file) else None
        )

    def document(self, place: Place) -> Document:
        return Document(place.template.encode()) if place.template else self.files.document(place.file)

    def _edited(self, edit: Edit) -> bytes:
        files = self.files
        if reason := files.why_generated(edit.file) or files.why_generated_on_disk(edit.file):
            raise NoPlaceError(reason)
        return apply_edit(files.content(edit.file), edit)

    def applies(self, passage: Passage, lesson: Lesson) -> bool:
        """Return False if the corrected agent would not see the passage, or the lesson goes beyond its reach."""
        file, paths = passage.file, self._subject(lesson)
        if not self.is_seen(file, lesson):
            return False
        if file in self._unscoped or file == self.file_for(lesson):
            return True
        if rule := next((each for each in self.loading.rules if each.file == file and each.globs), None):
            return self._reaches(rule, paths) if paths else _is_about_its_files(lesson, rule)
        folders = [folder for folder, loaded in self.loading.folders.items() if file in loaded]
        if is_for_people(posixpath.basename(file)) and posixpath.dirname(file) in self._packages:
            folders.append(posixpath.dirname(file))
        return not folders or any(paths and all(is_within(path, each) for path in paths) for each in folders)

    @cached_property
    def _packages(self) -> set[str]:
        """The subfolders that have a manifest or an instruction file."""
        return {*map(posixpath.dirname, self.files.manifests), *self.loading.folders} - {""}

    @cached_property
    def _unscoped(self) -> set[str]:
        """What speaks for the whole repository, even if a subfolder's file imports it too."""
        return {*self.loading.always_by_any, *self.loading.at_root, *filter(is_for_people, self.files.ours)}

    def is_instruction_file(self, file: str) -> bool:
        """Whether agents load it by themselves, always or at need, and memorybot may edit it."""
        is_ours = is_editable(file) and not is_for_people(posixpath.basename(file))
        return file in self.loading.root_files or (is_ours and file in self._loaded)

    @cached_property
    def _loaded(self) -> set[str]:
        loading = self.loading
        agents = {*loading.team, *loading.used}
        return {
            *self.files.skills,
            *loading.always_by_any,
            *(
                path
                for agent in agents
                for folder in ("", *loading.folders)
                for path in loading.in_folder(agent, folder)
            ),
            *(rule.file for rule in loading.rules if rule.mechanism.agent in agents),
        }


def _is_about_its_files(lesson: Lesson, rule: PathRule) -> bool:
    """For a lesson that names no path: a rule for a whole language holds it, and one for tests if it is on tests."""
    if EVERYWHERE.search(lesson.text):
        return False
    kinds = (glob for glob in rule.globs if glob.startswith("*"))
    return any(_FILE_TYPE.fullmatch(glob) or terms(glob) & terms(lesson.text) for glob in kinds)
