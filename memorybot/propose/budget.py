"""Counts the text that agents always load, and finds room for what would take it over the budget."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from math import ceil

from memorybot.config import SETTINGS_FILE, Settings
from memorybot.knowledge.edit import NoPlaceError
from memorybot.knowledge.markdown import HEADING_SEPARATOR, Document, prose_of, span
from memorybot.knowledge.skills import listing, makes_skill
from memorybot.propose.places import Places
from memorybot.propose.room import Lines, Room, lines_of, rooms
from memorybot.records import Dropped, Edit, Load, Proposal

_BYTES_A_TOKEN = 4

# In bytes, by agent.
_Sizes = dict[str, int]


def _size(text: str) -> int:
    return len(text.encode(errors="replace"))


def _body_size(document: Document) -> int:
    return _size(document.text(document.front_matter_end))


def _tokens(sizes: _Sizes) -> int:
    return ceil(max(sizes.values()) / _BYTES_A_TOKEN)


def _plus(first: _Sizes, second: _Sizes) -> _Sizes:
    return {agent: size + second[agent] for agent, size in first.items()}


class Budget:
    """`edits` are those of all the proposals, as no room is taken from where one of them goes."""

    def __init__(self, places: Places, settings: Settings, edits: Sequence[Edit]) -> None:
        self._places = places
        self._settings = settings
        self._edits = edits
        self._now = {agent: self._loaded_by(agent) for agent in places.loading.team}
        self._at_most = self._now
        self._cut: Lines = frozenset()
        self._needed: Lines = frozenset()

    def fit(self, proposal: Proposal) -> Proposal | Dropped:
        """With its load, and its room if it needs any. Those fitted before it may all be taken."""
        budget, growth = self._settings.token_budget, self._growth(proposal.edit)
        total = _plus(self._at_most, growth)
        over = [agent for agent in growth if growth[agent] > 0 and 0 < budget * _BYTES_A_TOKEN < total[agent]]
        if over:
            found = self._take_room({agent: growth[agent] for agent in over})
            if found is None:
                return Dropped(lesson=proposal.lesson, why="over_budget", detail=self._remedy(total))
            proposal, growth = proposal.but(room=found[0].edits), _plus(growth, found[1])
        # What one saves is no room for the next, as a reviewer may take the next alone.
        self._at_most = _plus(self._at_most, {agent: max(size, 0) for agent, size in growth.items()})
        load = Load(before=_tokens(self._now), after=_tokens(_plus(self._now, growth)), budget=budget)
        return proposal.but(load=load) if over or load.after != load.before else proposal

    def _remedy(self, total: _Sizes) -> str:
        return (
            f"agents would always load {_tokens(total):,} tokens, over the budget of "
            f"{self._settings.token_budget:,}, and nothing is left that is safe to move; "
            f"shorten {self._places.target}, or raise token_budget in {SETTINGS_FILE}"
        )

    def _loaded_by(self, agent: str) -> int:
        loading, document = self._places.loading, self._places.files.document
        skills = loading.skills_under(*loading.skill_folders(agent))
        return sum(_body_size(document(path)) for path in loading.always[agent]) + sum(
            _size(listing(document(path))) for path in skills
        )

    def _growth(self, edit: Edit) -> _Sizes:
        files, loading = self._places.files, self._places.loading
        edited = Document(self._places.edited(edit))
        if makes_skill(edit):
            name = edit.file.split("/")[-2]
            return {
                agent: _size(listing(edited))
                * any(
                    files.vacancy(f"{each}/{name}/SKILL.md") == edit.file
                    for each in loading.skill_folders(agent)
                )
                for agent in loading.team
            }
        change = _body_size(edited) - _body_size(files.document(edit.file))
        return {agent: change * (edit.file in paths) for agent, paths in loading.always.items()}

    def _take_room(self, wanted: _Sizes) -> tuple[Room, _Sizes] | None:
        for room, growth in self._rooms:
            is_free = room.cuts.isdisjoint(self._cut | self._needed) and room.needs.isdisjoint(self._cut)
            if is_free and all(size + growth[agent] <= 0 for agent, size in wanted.items()):
                self._cut |= room.cuts
                self._needed |= room.needs
                return room, growth
        return None

    @cached_property
    def _rooms(self) -> list[tuple[Room, _Sizes]]:
        """Safest kind first, and of each kind the smallest. Of two copies of a line, the later goes first."""
        rewritten, added_to = self._touched()
        found = []
        for kind in rooms(self._places, self._settings.docs_folder):
            for room in sorted(kind, key=lambda each: (len(each.edits[0].old), -min(each.cuts)[1])):
                if rewritten.isdisjoint(room.cuts | room.needs) and added_to.isdisjoint(room.cuts):
                    with suppress(NoPlaceError):
                        first, *others = map(self._growth, room.edits)
                        found.append((room, _plus(first, others[0]) if others else first))
        return found

    def _touched(self) -> tuple[Lines, Lines]:
        """The lines that proposals rewrite, and the headings that they add under."""
        rewritten: Lines = frozenset()
        added_to: Lines = frozenset()
        for edit in self._edits:
            document = self._places.files.document(edit.file)
            title = edit.heading.rpartition(HEADING_SEPARATOR)[2]
            named = [each for each in document.sections if each.path == edit.heading]
            for section in named or [each for each in document.sections if each.title == title]:
                added_to |= lines_of(edit.file, section.top, section.start)
            for _, node in document.nodes("paragraph") if edit.old else ():
                if prose_of(node) == edit.old:
                    rewritten |= lines_of(edit.file, *span(node))
        return rewritten, added_to
