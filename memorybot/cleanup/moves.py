"""Proposes to move a section out of what agents always load, on a model's word."""

import posixpath
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial

from memorybot.assets import render
from memorybot.cleanup.pairs import STEP
from memorybot.cleanup.proposals import copies_a_secret
from memorybot.cleanup.replies import Move, Moves
from memorybot.cleanup.sections import (
    Moved,
    agents_over,
    can_move,
    in_doc,
    in_folder,
    in_skill,
    whole_sections,
)
from memorybot.config import Settings
from memorybot.engine.replies import numbered
from memorybot.engine.verify import added_risk
from memorybot.instructions.edit import NoPlaceError, is_found_at
from memorybot.instructions.markdown import Document, Section, Span, last_title, texts_in
from memorybot.instructions.paths import file_kind, is_markdown
from memorybot.instructions.safety import problem_with
from memorybot.instructions.skills import skills_in
from memorybot.instructions.tokens import BYTES_A_TOKEN, chain_to, tokens
from memorybot.llm.client import Client
from memorybot.propose.edits import growth_by
from memorybot.propose.places import Places
from memorybot.records import Cleanup, Edit
from memorybot.text import CODE_SPAN, count, cut_middle, fingerprint, one_line

_PATH = re.compile(r"`?\{path\}`?")
_MOST_MOVES = 2
# In bytes. The file that comes first may fill a whole request.
_SIZE_OF_SEVERAL_FILES = 56_000
_ENDING = 80


@dataclass(frozen=True)
class SectionText:
    file: str
    heading: str
    text: str

    @property
    def tokens(self) -> int:
        return tokens(len(self.text.encode(errors="replace")))

    @property
    def ending(self) -> str:
        """Return its last line of words, which shows a model how far the section reaches."""
        lines = [line for line in self.text.split("\n") if any(map(str.isalnum, line))]
        return cut_middle(one_line("".join(lines[-1:])), _ENDING)


def choose_moves(
    client: Client, texts: Mapping[str, str], sections: Sequence[SectionText], skills: Sequence[str]
) -> list[tuple[int, Move]]:
    """Return the index of each section that no other work needs, and where it goes. The surest is first.

    `texts` has each section's file whole, and `skills` the names that are taken.
    """

    def prompt(files: Sequence[str]) -> str:
        return render(
            "prompts/move.j2",
            files={file: texts[file] for file in files},
            sections=[section for section in sections if section.file in files],
            skills=skills,
            most=_MOST_MOVES,
        )

    files: list[str] = []
    size = client.request_size(STEP)
    for file in sorted(texts, key=lambda path: -len(texts[path])):
        limit = min(size, _SIZE_OF_SEVERAL_FILES) if files else size
        if len(prompt([*files, file]).encode(errors="replace")) <= limit:
            files.append(file)
    if not files:
        return []
    (reply,) = client.ask(STEP, [prompt(files)], Moves)
    shown = [index for index, section in enumerate(sections) if section.file in files]
    return [
        (index, answer)
        for answer in (reply.answers[:_MOST_MOVES] if reply else ())
        if (index := numbered(shown, answer.item)) is not None
        and not answer.needed_elsewhere
        and _adds_nothing(answer, sections[index])
    ]


def pointer_to(path: str, answer: Move) -> str:
    return _PATH.sub(lambda _: f"`{path}`", answer.pointer.strip())


def _adds_nothing(answer: Move, section: SectionText) -> bool:
    """Check that the model's own words name no command or path, and take no risk, that the section does not."""
    written = f"{_PATH.sub('', answer.pointer)} {answer.description or ''}"
    known = f"{section.heading}\n{section.text}\n{answer.name if answer.to == 'folder' else ''}"
    spans = (match[0].strip("`").rstrip("/") for match in CODE_SPAN.finditer(written))
    return all(span in known for span in spans) and not added_risk(written, section.text)


# In tokens, net of the pointer and of a skill's listing. Under a small budget, a share of it is enough.
_AMPLE_SAVING, _LEAST_SAVING, _SHARE_OF_BUDGET = 200, 10, 0.04
_MAX_REJECTIONS = 2
# A shorter line, such as a fence, may be in two places by chance.
_MIN_TELLING_LINE = 12


@dataclass(frozen=True)
class Movable:
    """`parts` are the section and those under it, and `lines` all that follows its heading.

    The `cut` has the heading too, which stays: the text may open with another, and would be looked for under that.
    """

    moved: Moved
    lines: Span
    parts: list[Section]
    cut: Edit

    @property
    def key(self) -> str:
        return fingerprint("move", self.moved.file, self.parts[0].path)

    def overlaps(self, other: "Movable") -> bool:
        (start, end), (other_start, other_end) = self.lines, other.lines
        return self.moved.file == other.moved.file and start < other_end and other_start < end


@dataclass(frozen=True)
class Destination:
    """`kind` is "skill", "folder" or "doc". `name` is the skill's, the folder's path, or the doc's.

    `pointer_to` gives the line that stays behind, for the path that the text has moved to.
    """

    kind: str
    name: str
    description: str
    pointer_to: Callable[[str], str]


def movable_sections(places: Places, settings: Settings) -> list[Movable]:
    """Return the sections that are worth moving and that nothing ties to their place, if over the budget."""
    linked = cache(partial(_linked_anchors, places))
    return [
        section
        for section in _sections(places, agents_over(places, settings))
        if len(section.cut.old.encode(errors="replace")) >= _least_saving(settings)
        and _may_leave(places, section)
        and linked(section.cut.file).isdisjoint(part.anchor for part in section.parts)
    ]


def unrefused(sections: Sequence[Movable], is_refused: Callable[[str, Edit], bool]) -> list[Movable]:
    """Leave out what overlaps a rejected move, and everything once the team has rejected two."""
    rejected = [section for section in sections if is_refused(section.key, section.cut)]
    if len({section.key for section in rejected}) >= _MAX_REJECTIONS:
        return []
    return [section for section in sections if not any(map(section.overlaps, rejected))]


def move(places: Places, settings: Settings, section: Movable, destination: Destination) -> Cleanup | None:
    """Build the move, unless the text cannot go there, the pointer is unsafe, or too little is saved."""
    moved = section.moved
    if not (written := _written(places, settings, moved, destination)):
        return None
    # The pointer also serves an agent that does not look there by itself, as Codex does not from the root.
    pointer = destination.pointer_to(written[0].file)
    if f"`{written[0].file}`" not in pointer or problem_with(pointer):
        return None
    heading = moved.document.text(section.parts[0].top, moved.line)
    edits = (section.cut.but(new=f"{heading}\n{pointer}"), *written)
    try:
        growth = growth_by(places, edits)
    except NoPlaceError:
        return None
    if -min(growth[agent] for agent in agents_over(places, settings)) < _least_saving(settings):
        return None
    home = f"the new skill `{destination.name}`" if destination.kind == "skill" else f"`{written[0].file}`"
    need = f"work on `{destination.name}/`" if destination.kind == "folder" else "one task"
    return Cleanup(
        kind="move",
        summary=f'Move "{moved.title}" to {home}',
        reason=f"Every session loads this section, but a model found that only {need} needs it. "
        "Check that other work needs none of its rules.",
        edits=edits,
        keys=(section.key,),
        facts=tuple(_facts(places, section)),
        engine="model",
    )


def touches(edit: Edit, move: Cleanup) -> bool:
    """Whether one of the two could not be merged without the other."""
    cut = move.edits[0]
    if edit.file != cut.file:
        return any(edit.file == each.file for each in move.edits)
    # A new rule may name its heading by the title alone.
    title = last_title(edit.heading)
    ours = {*cut.old.split("\n"), *texts_in(cut.old)}
    return any(each.title == title for each in Document(cut.old.encode()).sections[1:]) or any(
        line in ours for line in edit.old.splitlines() if len(line) >= _MIN_TELLING_LINE
    )


def _least_saving(settings: Settings) -> float:
    """Return it in bytes."""
    share = _SHARE_OF_BUDGET * settings.token_budget or _AMPLE_SAVING
    return BYTES_A_TOKEN * max(_LEAST_SAVING, min(share, _AMPLE_SAVING))


def _sections(places: Places, agents: Sequence[str]) -> Iterator[Movable]:
    for file in sorted({path for agent in agents for path in places.loading.always[agent]}):
        # A folder's own file that the root imports is often another tool's.
        if places.is_instruction_file(file) and file_kind(file) not in ("nested", "skill"):
            if places.files.why_generated(file):
                continue
            document = places.files.document(file)
            for section, (start, end), parts in whole_sections(document):
                moved = Moved(file, document, start, section.title, document.text(start, end))
                old = document.text(section.top, end)
                cut = Edit(file=file, heading=section.path, old=old, new="", verbatim=True)
                yield Movable(moved, (start, end), parts, cut)


def _written(places: Places, settings: Settings, moved: Moved, destination: Destination) -> tuple[Edit, ...]:
    if destination.kind == "skill":
        return in_skill(places, moved, destination.name, destination.description)
    if destination.kind == "folder":
        return in_folder(places, moved, destination.name, destination.pointer_to)
    return in_doc(places, moved, settings.docs_folder, destination.name)


def _may_leave(places: Places, section: Movable) -> bool:
    moved = section.moved
    return (
        is_found_at(moved.document, section.cut, section.parts[0].top)
        and can_move(moved.document, section.lines)
        and not _is_mirrored(places, moved)
        and not copies_a_secret([section.cut])
    )


def _is_mirrored(places: Places, moved: Moved) -> bool:
    """Whether the team keeps a copy for another agent, which the move would put out of step."""
    others = (path for path in places.loading.at_root if path != moved.file)
    return any(moved.text in places.files.document(path).text() for path in others)


def _linked_anchors(places: Places, source: str) -> set[str]:
    """Return the anchors in a file that it, or any Markdown file, links to."""
    files = places.files
    # A link may name the file by a symlink to it.
    links = (path for path, entry in files.entries.items() if entry.is_symlink and files.real(path) == source)
    names = "|".join(re.escape(posixpath.basename(path)) for path in (source, *links))
    link = re.compile(rf"(?:{names})(#[\w-]+)")
    texts = (files.content(path).decode(errors="replace") for path in files.ours if is_markdown(path))
    own = re.findall(r"\]\((#[\w-]+)", files.document(source).text())
    return {*own, *(anchor for text in texts for anchor in link.findall(text))}


def _facts(places: Places, section: Movable) -> Iterator[str]:
    file, (start, end) = section.moved.file, section.lines
    yield f"{count(end - start, 'line')} of `{file}` move word for word, and a pointer takes their place."
    chain = chain_to(places.loading, "")
    if "codex" in places.loading.team and chain.is_cut and file == chain.files[0][0]:
        yield f"Codex reads only {chain.limit:,} of that file's {chain.size:,} bytes."


def find_moves(
    client: Client,
    places: Places,
    settings: Settings,
    is_refused: Callable[[str, Edit], bool],
    is_silenced: Callable[[str], bool],
) -> Iterator[Cleanup]:
    """Yield the surest first. They are alternatives, of which a run offers one."""
    sections = [found for found in movable_sections(places, settings) if not is_silenced(found.cut.file)]
    if not (allowed := unrefused(sections, is_refused)):
        return
    # Rejected sections are shown too, so that the cached reply outlasts a rejection.
    chosen = choose_moves(
        client,
        {section.cut.file: section.moved.document.text() for section in sections},
        [SectionText(section.cut.file, section.cut.heading, section.moved.text) for section in sections],
        sorted({name for skill in skills_in(places.files) for name in skill.names}),
    )
    for index, answer in chosen:
        name, description = answer.name.strip().rstrip("/"), one_line(answer.description or "")
        destination = Destination(answer.to, name, description, partial(pointer_to, answer=answer))
        if sections[index] in allowed and (cleanup := move(places, settings, sections[index], destination)):
            yield cleanup
