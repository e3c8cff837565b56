"""Who loads too much in every session, and what a person can do about it."""

import posixpath
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from markdown_it.tree import SyntaxTreeNode

from memorybot.cleanup.proposals import notice
from memorybot.config import SETTINGS_FILE, Settings
from memorybot.instructions.markdown import Document, Section, Span, ending, span
from memorybot.instructions.paths import is_editable, is_for_agents, is_safe_path
from memorybot.instructions.safety import problem_in_skill, problem_with
from memorybot.instructions.skills import MAX_DESCRIPTION, MAX_NAME, front_matter
from memorybot.instructions.tokens import CODEX_SETTINGS, LIMIT_SETTING, chain_to, team_weights, tokens, weigh
from memorybot.instructions.tree import is_within
from memorybot.propose.places import Places
from memorybot.records import Dropped, Edit
from memorybot.redact import redact
from memorybot.text import CODE_SPAN, cut_middle

_TARGET = re.compile(rf"{CODE_SPAN.pattern}|(?<=\]\()(?![a-z][\w+.-]*:|/)([^)\s]+)", re.IGNORECASE)
_DEFINITION = re.compile(r"^ {0,3}(\[[^\]]{1,999}\]):", re.MULTILINE)


def whole_sections(document: Document) -> Iterator[tuple[Section, Span, list[Section]]]:
    """Each with all the lines under its heading, and the sections that those are in."""
    sections = document.open_sections()
    for section in sections:
        stop = document.end_of(section)
        parts = [each for each in document.sections[1:] if section.top <= each.top < stop]
        blocks = _blocks(document, parts)
        is_whole_file = len(parts) == len(sections) and section.level == 1
        if blocks and not is_whole_file:
            start = next(n for n in range(section.start, stop) if document.lines[n].strip())
            yield (
                section,
                (start, document.content_end(start, max(span(blocks[-1])[1], parts[-1].start))),
                parts,
            )


def _blocks(document: Document, parts: list[Section]) -> list[SyntaxTreeNode]:
    return [*(block for each in parts[:-1] for block in each.blocks), *document.own_blocks(parts[-1])]


def can_move(document: Document, lines: Span) -> bool:
    """Not if an import, a link or another tool depends on where it stands."""
    text, whole = document.text(*lines), document.text()
    headed = (each for each in document.sections[1:] if each.top in range(*lines))
    return not (
        Document(text.encode()).imports()
        or not document.managed_lines.isdisjoint(range(*lines))
        or any(span(node)[0] in range(*lines) for _, node in document.nodes("html_block"))
        or re.search(r"\]\(<|\b(?:href|src)=", text)
        or any(label.lower() in text.lower() for label in _DEFINITION.findall(whole))
        or any(f"{each.anchor})" in whole for each in headed)
    )


def relinked(text: str, source: str, destination: str) -> str:
    """The text of one file, with its relative links as they must be in another."""

    def moved(match: re.Match[str]) -> str:
        if not match[1]:
            return match[0]
        path, mark, anchor = match[1].partition("#")
        target = posixpath.join(posixpath.dirname(source), path) if path else source
        relative = posixpath.relpath(f"/{target}", f"/{posixpath.dirname(destination)}")
        return relative + ("/" if path.endswith("/") else "") + mark + anchor

    code = Document(text.encode()).lines_in_code
    return "\n".join(
        line if n in code else _TARGET.sub(moved, line) for n, line in enumerate(text.split("\n"))
    )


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


_SECTIONS_NAMED = 3
_MAX_TITLE = 60


def agents_over(places: Places, settings: Settings) -> list[str]:
    """Over the budget or their own limit. The one that loads most is first."""
    weights = team_weights(places.loading)
    return [
        agent
        for agent in sorted(weights, key=lambda each: -weights[each])
        if 0 < settings.token_budget < tokens(weights[agent])
        or (agent == "codex" and chain_to(places.loading, "").is_cut)
    ]


def excess(places: Places, settings: Settings, is_silenced: Callable[[str], bool]) -> Dropped | None:
    if not (over := agents_over(places, settings)):
        return None
    weight = weigh(places.loading, over[0], places.loading.always[over[0]])
    if 0 < settings.token_budget < tokens(weight.total):
        fault = (
            f"Agents load {tokens(weight.total):,} tokens in every session, "
            f"over the budget of {settings.token_budget:,}."
        )
        setting = f"token_budget in {SETTINGS_FILE}"
        is_of_skills = weight.is_mostly_skills
        sizes = weight.skills if is_of_skills else weight.instructions
    else:
        chain = chain_to(places.loading, "")
        fault = f"Codex reads only {chain.limit:,} of the {chain.size:,} bytes of its instructions."
        setting, is_of_skills, sizes = f"{LIMIT_SETTING} in {CODEX_SETTINGS}", False, dict(chain.files)
    file = max(sizes, key=sizes.__getitem__)
    what = "the skills' descriptions" if is_of_skills else file + _longest(places.files.document(file))
    detail = f"shorten {what}, or raise {setting}"
    return None if is_silenced(file) else notice(fault, "over_budget", detail)


def _longest(document: Document) -> str:
    """Of its outermost sections."""
    sizes, end = [], 0
    for section, lines, _ in whole_sections(document):
        if lines[0] >= end:
            sizes.append((tokens(len(document.text(*lines).encode(errors="replace"))), section.title))
            end = lines[1]
    named = [
        f'"{cut_middle(redact(title), _MAX_TITLE)}" {size:,}'
        for size, title in sorted(sizes, reverse=True)[:_SECTIONS_NAMED]
    ]
    return f" (longest sections, in tokens: {', '.join(named)})" if named else ""
