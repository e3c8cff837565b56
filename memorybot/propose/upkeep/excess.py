"""Who loads too much in every session, and what a person can do about it."""

from collections.abc import Callable

from memorybot.config import SETTINGS_FILE, Settings
from memorybot.knowledge.codex_limit import CODEX_SETTINGS, LIMIT_SETTING, chain_to
from memorybot.knowledge.markdown import Document
from memorybot.knowledge.weight import team_weights, tokens, weigh
from memorybot.propose.places import Places
from memorybot.propose.upkeep.proposals import notice
from memorybot.propose.upkeep.sections import whole_sections
from memorybot.records import Dropped
from memorybot.redact import redact
from memorybot.text import cut_middle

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
