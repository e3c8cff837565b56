"""Proposes to move a section out of what agents always load, on a model's word."""

from collections.abc import Callable, Iterator
from functools import partial

from memorybot.config import Settings
from memorybot.distill.tidy.moves import SectionText, choose_moves, pointer_to
from memorybot.knowledge.skills import skills_in
from memorybot.llm.client import Client
from memorybot.propose.places import Places
from memorybot.propose.upkeep.moves import Destination, movable_sections, move, unrefused
from memorybot.records import Edit, Upkeep
from memorybot.text import one_line


def find_moves(
    client: Client,
    places: Places,
    settings: Settings,
    is_refused: Callable[[str, Edit], bool],
    is_silenced: Callable[[str], bool],
) -> Iterator[Upkeep]:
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
        if sections[index] in allowed and (upkeep := move(places, settings, sections[index], destination)):
            yield upkeep
