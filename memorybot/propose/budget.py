"""Counts the text that agents always load, and finds room for what would take it over the budget."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property, reduce

from memorybot.config import SETTINGS_FILE, Settings
from memorybot.knowledge.edit import NoPlaceError
from memorybot.knowledge.markdown import Document, last_title, prose_of, span
from memorybot.knowledge.skills import makes_skill
from memorybot.knowledge.weight import BYTES_A_TOKEN, body_size, listing_size, team_weights, tokens
from memorybot.propose.places import Places
from memorybot.propose.room import Lines, Room, Rooms, lines_of
from memorybot.records import Dropped, Edit, Load, Proposal

_TAKEN = "stronger proposals have taken the room under the token budget; it returns once they are decided"

# In bytes, by agent.
_Sizes = dict[str, int]


def _tokens(sizes: _Sizes) -> int:
    return tokens(max(sizes.values()))


def _plus(first: _Sizes, second: _Sizes) -> _Sizes:
    return {agent: size + second[agent] for agent, size in first.items()}


def _growth(places: Places, edit: Edit) -> _Sizes:
    files, loading = places.files, places.loading
    edited = Document(places.edited(edit))
    if makes_skill(edit):
        name = edit.file.split("/")[-2]
        return {
            agent: listing_size(edited)
            * any(
                files.vacancy(f"{each}/{name}/SKILL.md") == edit.file for each in loading.skill_folders(agent)
            )
            for agent in loading.team
        }
    change = body_size(edited) - body_size(files.document(edit.file))
    return {agent: change * (edit.file in paths) for agent, paths in loading.always.items()}


def growth_by(places: Places, edits: Sequence[Edit]) -> _Sizes:
    """What the edits add to each agent's load."""
    return reduce(_plus, (_growth(places, edit) for edit in edits))


def with_load(proposal: Proposal, places: Places, settings: Settings) -> Proposal:
    """With what agents always load before and after it, if that changes."""
    now = team_weights(places.loading)
    after = _plus(now, _growth(places, proposal.edit))
    load = Load(before=_tokens(now), after=_tokens(after), budget=settings.token_budget)
    return proposal.but(load=load) if load.after != load.before else proposal


class Budget:
    """`edits` are those of all the proposals, so that room is taken from where none of them goes."""

    def __init__(self, places: Places, settings: Settings, edits: Sequence[Edit]) -> None:
        self._places = places
        self._settings = settings
        self._edits = edits
        self._now = team_weights(places.loading)
        self._at_most = self._now
        self._cut: Lines = frozenset()
        self._needed: Lines = frozenset()
        self._fitted: list[Edit] = []
        self._made: set[str] = set()

    def fit(self, proposal: Proposal) -> Proposal | Dropped:
        """With its load, and its room if it needs any. Those fitted before it may all be taken."""
        budget, growth = self._settings.token_budget, _growth(self._places, proposal.edit)
        over = self._over(self._at_most, growth)
        if self._cut and self._is_displaced(proposal.edit):
            return Dropped(lesson=proposal.lesson, why="waiting", detail=_TAKEN)
        if over:
            # Failing that, a weaker proposal gives way, or two could keep each other out for ever.
            found = self._room(over, self._edits) or self._room(over, [*self._fitted, proposal.edit])
            if found is None:
                return self._left_out(proposal, growth)
            self._cut |= found[0].cuts
            self._needed |= found[0].needs
            proposal, growth = proposal.but(room=found[0].edits), _plus(growth, found[1])
        self._fitted.append(proposal.edit)
        self._made |= {each.file for each in proposal.room}
        # What one saves is no room for the next, as a reviewer may take the next alone.
        self._at_most = _plus(self._at_most, {agent: max(size, 0) for agent, size in growth.items()})
        load = Load(before=_tokens(self._now), after=_tokens(_plus(self._now, growth)), budget=budget)
        return proposal.but(load=load) if over or load.after != load.before else proposal

    def _is_displaced(self, edit: Edit) -> bool:
        rewritten, added_to = self._touched([edit])
        return bool((rewritten | added_to) & self._cut or rewritten & self._needed)

    def _over(self, loaded: _Sizes, growth: _Sizes) -> _Sizes:
        """The growth, for the agents that it leaves above the budget."""
        limit = self._settings.token_budget * BYTES_A_TOKEN
        return {
            agent: size for agent, size in growth.items() if size > 0 and 0 < limit < loaded[agent] + size
        }

    def _left_out(self, proposal: Proposal, growth: _Sizes) -> Dropped:
        over = self._over(self._now, growth)
        if not over or self._room(over, [proposal.edit], alone=True):
            return Dropped(lesson=proposal.lesson, why="waiting", detail=_TAKEN)
        return Dropped(
            lesson=proposal.lesson, why="over_budget", detail=self._remedy(_plus(self._now, growth))
        )

    def _remedy(self, total: _Sizes) -> str:
        obstacle = (
            "nothing is left that is safe to move"
            if self._rooms.can_make_docs
            else f"no text can move to {self._settings.docs_folder} (docs_folder), "
            "which git ignores or which is no plain folder, unless you name another"
        )
        return (
            f"agents would always load {_tokens(total):,} tokens, over the budget of "
            f"{self._settings.token_budget:,}, and {obstacle}; "
            f"shorten {self._places.target}, or raise token_budget in {SETTINGS_FILE}"
        )

    def _room(self, wanted: _Sizes, edits: Sequence[Edit], alone: bool = False) -> tuple[Room, _Sizes] | None:
        """The safest that keeps clear of the edits and, unless it is `alone`, of the room that is taken."""
        rewritten, added_to = self._touched(edits)
        gone = rewritten if alone else rewritten | self._cut
        held = gone | added_to if alone else gone | added_to | self._needed

        def is_free(cuts: Lines, needs: Lines) -> bool:
            return cuts.isdisjoint(held) and needs.isdisjoint(gone)

        for room in self._rooms.offers(max(wanted.values()), is_free, set() if alone else self._made):
            with suppress(NoPlaceError):
                growth = growth_by(self._places, room.edits)
                if all(size + growth[agent] <= 0 for agent, size in wanted.items()):
                    return room, growth
        return None

    @cached_property
    def _rooms(self) -> Rooms:
        return Rooms(self._places, self._settings.docs_folder)

    def _touched(self, edits: Sequence[Edit]) -> tuple[Lines, Lines]:
        """The lines that proposals rewrite, and the headings that they add under."""
        rewritten: Lines = frozenset()
        added_to: Lines = frozenset()
        for edit in edits:
            document = self._places.files.document(edit.file)
            title = last_title(edit.heading)
            named = [each for each in document.sections if each.path == edit.heading]
            for section in named or [each for each in document.sections if each.title == title]:
                added_to |= lines_of(edit.file, section.top, section.start)
            for _, node in document.nodes("paragraph") if edit.old else ():
                if prose_of(node) == edit.old:
                    rewritten |= lines_of(edit.file, *span(node))
        return rewritten, added_to
