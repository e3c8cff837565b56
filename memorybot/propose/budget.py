"""Counts what edits add to the text that agents always load."""

from collections.abc import Sequence

from memorybot.config import Settings
from memorybot.knowledge.markdown import Document
from memorybot.knowledge.skills import makes_skill
from memorybot.knowledge.weight import body_size, listing_size, team_weights, tokens
from memorybot.propose.places import Places
from memorybot.records import Edit, Load, Proposal


def growth_by(places: Places, edits: Sequence[Edit]) -> dict[str, int]:
    """Return the bytes that the edits add to each agent's load."""
    growths = [_growth(places, edit) for edit in edits]
    return {agent: sum(growth[agent] for growth in growths) for agent in places.loading.team}


def with_load(proposal: Proposal, places: Places, settings: Settings) -> Proposal:
    """Add what agents always load before and after the proposal, if that changes."""
    now, growth = team_weights(places.loading), growth_by(places, proposal.edits)
    before, after = max(now.values()), max(size + growth[agent] for agent, size in now.items())
    load = Load(before=tokens(before), after=tokens(after), budget=settings.token_budget)
    return proposal.but(load=load) if load.after != load.before else proposal


def _growth(places: Places, edit: Edit) -> dict[str, int]:
    files, loading = places.files, places.loading
    edited = Document(places.edited(edit))
    if makes_skill(edit):
        name = edit.file.split("/")[-2]
        return {
            agent: listing_size(edited)
            * any(
                files.vacancy(f"{folder}/{name}/SKILL.md") == edit.file
                for folder in loading.skill_folders(agent)
            )
            for agent in loading.team
        }
    change = body_size(edited) - body_size(files.document(edit.file))
    return {agent: change * (edit.file in paths) for agent, paths in loading.always.items()}
