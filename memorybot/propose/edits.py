"""Turns changes into proposals, any subset of which applies cleanly."""

from collections.abc import Iterable
from datetime import datetime

from memorybot.config import Settings
from memorybot.knowledge.edit import NoPlaceError, apply_edit
from memorybot.knowledge.markdown import Document
from memorybot.propose.kinds import Change
from memorybot.propose.placement import choose_heading, in_style
from memorybot.propose.places import Places
from memorybot.records import Decision, Dropped, Edit, Proposal


def propose(
    changes: Iterable[Change], places: Places, settings: Settings, now: datetime
) -> tuple[list[Proposal], list[Dropped]]:
    proposals, dropped = [], []
    opened = (Decision(outcome="open", at=now),)
    for change in changes:
        old = change.replaces
        file = old.file if old else places.file_for(change.lesson)
        content = places.files.read(file) or b""
        document = Document(content)
        heading = old.heading if old else change.heading or choose_heading(change.text, document)
        new = in_style(change.text, document, heading)
        edit = Edit(file=file, heading=heading, old=old.text if old else "", new=new)
        try:
            apply_edit(content, edit)
        except NoPlaceError as error:
            dropped.append(Dropped(lesson=change.lesson, why="no_place", detail=str(error)))
        else:
            proposals.append(
                Proposal(
                    lesson=change.lesson, kind=change.kind, edit=edit, reason=change.reason, decisions=opened
                )
            )
    return proposals, dropped
