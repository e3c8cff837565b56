"""The edits that write a moved section where agents load it on demand."""

import posixpath
import re
from collections.abc import Callable
from dataclasses import dataclass

from memorybot.knowledge.markdown import Document, ending
from memorybot.knowledge.paths import is_editable, is_for_agents, is_safe_path
from memorybot.knowledge.safety import problem_in_skill, problem_with
from memorybot.knowledge.skills import MAX_DESCRIPTION, MAX_NAME, front_matter
from memorybot.knowledge.tree import is_within
from memorybot.propose.places import Places
from memorybot.propose.upkeep.sections import relinked
from memorybot.records import Edit

_NAME = re.compile(rf"(?=.{{1,{MAX_NAME}}}\Z)[a-z0-9]+(?:-[a-z0-9]+)*")
# A new Markdown file in one of these would become a page of the site.
_PUBLISHED = re.compile(r"(?:^|/)(?:docs?|content|pages|public|static)(?:/|$)")


@dataclass(frozen=True)
class Moved:
    """All that stands under a heading of `file`, from its 0-based `line`."""

    file: str
    document: Document
    line: int
    title: str
    text: str

    def into_new(self, file: str, start: str = "") -> Edit:
        text = relinked(self.text, self.file, file)
        head = f"{start}# {relinked(self.title, self.file, file)}\n\n"
        # Front matter is not read with a lone CR.
        newline = "\r\n" if self.document.newline == "\r\n" else "\n"
        endings = (ending(each) or newline for each in self.document.lines[self.line :])
        template = head.replace("\n", newline) + "".join(map(str.__add__, text.split("\n"), endings))
        return Edit(file=file, heading="", new=text, template=template, verbatim=True)

    def into(self, file: str) -> Edit:
        title, text = (relinked(each, self.file, file) for each in (self.title, self.text))
        return Edit(file=file, heading=title, new=text, verbatim=True)


def in_skill(places: Places, moved: Moved, name: str, description: str) -> tuple[Edit, ...]:
    """Write a new skill, unless there is one of that name, or loading it would fill in or run any of the text."""
    is_live = any(map(problem_in_skill, (description, moved.title, *moved.text.split("\n"))))
    is_odd = "---" in description or problem_with(description, MAX_DESCRIPTION)
    if is_live or is_odd or not _NAME.fullmatch(name) or places.skills.named(name):
        return ()
    file = places.skills.new_file(name, "")
    return (moved.into_new(file, f"{front_matter(name, description)}\n"),) if file else ()


def in_doc(places: Places, moved: Moved, docs_folder: str, name: str) -> tuple[Edit, ...]:
    """Write a new doc, unless its path is taken, ignored, behind a symlink, or one that agents load."""
    file = posixpath.join(docs_folder, f"{name}.md")
    is_free = _NAME.fullmatch(name) and not is_for_agents(file) and places.files.vacancy(file) == file
    return (moved.into_new(file),) if is_free else ()


def in_folder(
    places: Places, moved: Moved, folder: str, pointer_to: Callable[[str], str]
) -> tuple[Edit, ...]:
    """Write to the folder's own file, with a pointer for each agent that looks for another name there."""
    if not (is_safe_path(folder) and places.files.inside(folder)):
        return ()
    loading = places.loading
    team = [agent for agent, paths in loading.always.items() if moved.file in paths]
    if not all(loading.usual_names(agent, folder) for agent in team):
        return ()
    others = (each for each in loading.provided_for if moved.file in loading.at_start(each))
    agents = list(dict.fromkeys([*team, *(each for each in others if loading.usual_names(each, folder))]))
    first = _written(places, moved, folder, agents)
    if first is None:
        return ()
    edits, name = [first], posixpath.relpath(first.file, folder)
    for agent in agents:
        names, loaded = loading.usual_names(agent, folder), loading.in_folder(agent, folder)
        if first.file in loaded or any(name in places.files.document(each).text() for each in loaded):
            continue
        if loaded:  # It has a file of its own there, which would lack the text.
            return ()
        if not any(f"{folder}/{each}" == edit.file for each in names for edit in edits):
            file, note = f"{folder}/{names[0]}", pointer_to(first.file)
            if places.files.vacancy(file) != file:
                return ()
            template = note + moved.document.newline
            edits.append(Edit(file=file, heading="", new=note, template=template, verbatim=True))
    return tuple(edits)


def _written(places: Places, moved: Moved, folder: str, agents: list[str]) -> Edit | None:
    files, loading = places.files, places.loading
    there = [path for agent in agents for path in loading.entry_points(agent, folder)]
    if there:
        # Of a file and a note that points to it, the file.
        file = max(map(files.behind_shim, there), key=lambda each: len(files.document(each).text()))
        is_its_own = is_within(file, folder) and is_for_agents(file) and is_editable(file)
        return moved.into(file) if is_its_own and file not in loading.always_by_any else None
    names = [name for agent in agents for name in loading.usual_names(agent, folder)]
    source = posixpath.basename(moved.file)
    file = f"{folder}/{max(names, key=lambda each: (names.count(each), each == source))}"
    return moved.into_new(file) if files.vacancy(file) == file and not _PUBLISHED.search(folder) else None
