"""Asks a model which sections only one task or one folder needs, and where they should go."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from memorybot.assets import render
from memorybot.distill.caution import added_risk
from memorybot.distill.model.replies import numbered
from memorybot.distill.tidy.replies import Move, Moves
from memorybot.distill.tidy.survey import STEP
from memorybot.knowledge.weight import tokens
from memorybot.llm.client import Client
from memorybot.text import CODE_SPAN, cut_middle, one_line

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
