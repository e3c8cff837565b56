"""Writes a moved section to its new place: a skill, a doc or a folder's own file. No edits mean it cannot go there."""

import posixpath
import re
from collections.abc import Callable

from memorybot.cleanup.sections import WholeSection
from memorybot.instructions.markdown import Document, ending
from memorybot.instructions.paths import is_editable, is_for_agents, is_safe_path
from memorybot.instructions.safety import problem_in_skill, problem_with
from memorybot.instructions.skills import MAX_DESCRIPTION, MAX_NAME, front_matter
from memorybot.instructions.tree import is_within
from memorybot.propose.places import Places
from memorybot.records import Edit
from memorybot.text import CODE_SPAN

_TARGET = re.compile(rf"{CODE_SPAN.pattern}|(?<=\]\()(?![a-z][\w+.-]*:|/)([^)\s]+)", re.IGNORECASE)
_NAME = re.compile(rf"(?=.{{1,{MAX_NAME}}}\Z)[a-z0-9]+(?:-[a-z0-9]+)*")
# A new Markdown file in one of these would become a page of the site.
_PUBLISHED = re.compile(r"(?:^|/)(?:docs?|content|pages|public|static)(?:/|$)")


def to_skill(places: Places, section: WholeSection, name: str, description: str) -> tuple[Edit, ...]:
    """Write a new skill, unless there is one of that name, or loading it would fill in or run any of the text."""
    is_live = any(map(problem_in_skill, (description, section.title, *section.text.split("\n"))))
    is_odd = "---" in description or problem_with(description, MAX_DESCRIPTION)
    if is_live or is_odd or not _NAME.fullmatch(name) or places.skills.named(name):
        return ()
    file = places.skills.new_file(name, "")
    return (_new_file(section, file, f"{front_matter(name, description)}\n"),) if file else ()


def to_doc(places: Places, section: WholeSection, docs_folder: str, name: str) -> tuple[Edit, ...]:
    """Write a new doc, unless its path is taken, ignored, behind a symlink, or one that agents load."""
    file = posixpath.join(docs_folder, f"{name}.md")
    is_free = (
        _NAME.fullmatch(name) and not is_for_agents(file) and places.files.place_for_new_file(file) == file
    )
    return (_new_file(section, file),) if is_free else ()


def to_folder(
    places: Places, section: WholeSection, folder: str, pointer_to: Callable[[str], str]
) -> tuple[Edit, ...]:
    """Write to the folder's own file, with a pointer for each agent that looks for another name there."""
    if not (is_safe_path(folder) and places.files.inside(folder)):
        return ()
    loading = places.loading
    team = [agent for agent, paths in loading.always.items() if section.file in paths]
    if not all(loading.usual_names(agent, folder) for agent in team):
        return ()
    others = (agent for agent in loading.provided_for if section.file in loading.at_start(agent))
    agents = list(dict.fromkeys([*team, *(agent for agent in others if loading.usual_names(agent, folder))]))
    if not (main := _to_folders_file(places, section, folder, agents)):
        return ()
    edits, main_name = [main], posixpath.relpath(main.file, folder)
    for agent in agents:
        names, loaded = loading.usual_names(agent, folder), loading.in_folder(agent, folder)
        if main.file in loaded or any(main_name in places.files.document(path).text() for path in loaded):
            continue
        if loaded:  # It has a file of its own there, which would lack the text.
            return ()
        if not any(f"{folder}/{name}" == edit.file for name in names for edit in edits):
            file, pointer = f"{folder}/{names[0]}", pointer_to(main.file)
            if places.files.place_for_new_file(file) != file:
                return ()
            template = pointer + section.document.newline
            edits.append(Edit(file=file, heading="", new=pointer, template=template, verbatim=True))
    return tuple(edits)


def _to_folders_file(places: Places, section: WholeSection, folder: str, agents: list[str]) -> Edit | None:
    """Add the section to the folder's instruction file, or make one under the name that most agents read."""
    files, loading = places.files, places.loading
    if existing := [path for agent in agents for path in loading.entry_points(agent, folder)]:
        # Of a file and a note that points to it, the file.
        file = max(map(files.behind_shim, existing), key=lambda path: len(files.document(path).text()))
        is_its_own = is_within(file, folder) and is_for_agents(file) and is_editable(file)
        if not is_its_own or file in loading.always_by_any:
            return None
        title, text = (_relinked(text, section.file, file) for text in (section.title, section.text))
        return Edit(file=file, heading=title, new=text, verbatim=True)
    names = [name for agent in agents for name in loading.usual_names(agent, folder)]
    source = posixpath.basename(section.file)
    file = f"{folder}/{max(names, key=lambda name: (names.count(name), name == source))}"
    return (
        _new_file(section, file)
        if files.place_for_new_file(file) == file and not _PUBLISHED.search(folder)
        else None
    )


def _new_file(section: WholeSection, file: str, start: str = "") -> Edit:
    """Return the edit that makes a file of the section. Its lines keep their endings."""
    title, text = (_relinked(text, section.file, file) for text in (section.title, section.text))
    # Front matter is not read with a lone CR.
    newline = "\r\n" if section.document.newline == "\r\n" else "\n"
    head = f"{start}# {title}\n\n".replace("\n", newline)
    endings = (ending(line) or newline for line in section.document.lines[section.lines.start :])
    template = head + "".join(map(str.__add__, text.split("\n"), endings))
    return Edit(file=file, heading="", new=text, template=template, verbatim=True)


def _relinked(text: str, source: str, destination: str) -> str:
    """Return the text of one file, with its relative links as they must be in another."""

    def relink(match: re.Match[str]) -> str:
        if not match[1]:
            return match[0]
        path, mark, anchor = match[1].partition("#")
        target = posixpath.join(posixpath.dirname(source), path) if path else source
        relative = posixpath.relpath(f"/{target}", f"/{posixpath.dirname(destination)}")
        return relative + ("/" if path.endswith("/") else "") + mark + anchor

    code = Document(text.encode()).lines_in_code
    lines = enumerate(text.split("\n"))
    return "\n".join(line if number in code else _TARGET.sub(relink, line) for number, line in lines)
