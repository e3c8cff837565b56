"""Measures the sections of what agents always load, and says what to shorten if that is over the budget."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

from memorybot.cleanup.proposals import notice
from memorybot.config import SETTINGS_FILE, Settings
from memorybot.engine.requests import excerpt
from memorybot.instructions.markdown import Document, Section, span
from memorybot.instructions.tokens import (
    CODEX_SETTINGS,
    LIMIT_SETTING,
    bytes_loaded_by_team,
    chain_to,
    estimate_tokens,
    loaded_by_agent,
)
from memorybot.propose.places import Places
from memorybot.records import Dropped
from memorybot.redact import redact
from memorybot.text import cut_middle

_SECTIONS_NAMED = 3
_MAX_TITLE = 60
_ENDING = 80


@dataclass(frozen=True)
class WholeSection:
    """A section with those under it, which are its `parts`. `lines` count from 0, and start below its heading."""

    file: str
    document: Document
    lines: range
    parts: list[Section]

    @property
    def title(self) -> str:
        return self.parts[0].title

    @property
    def heading(self) -> str:
        return self.parts[0].path

    @cached_property
    def text(self) -> str:
        return self.document.text(self.lines.start, self.lines.stop)

    @property
    def tokens(self) -> int:
        return estimate_tokens(len(self.text.encode(errors="replace")))

    @property
    def ending(self) -> str:
        """Return its last line of words, which shows a model how far the section reaches."""
        lines = [line for line in self.text.split("\n") if any(map(str.isalnum, line))]
        return excerpt("".join(lines[-1:]), _ENDING)


def whole_sections(file: str, document: Document) -> Iterator[WholeSection]:
    """Yield each section that has text, unless it is the whole file."""
    sections = document.open_sections()
    for section in sections:
        stop = document.end_of(section)
        parts = [part for part in document.sections[1:] if section.top <= part.top < stop]
        blocks = [*(block for part in parts[:-1] for block in part.blocks), *document.own_blocks(parts[-1])]
        is_whole_file = len(parts) == len(sections) and section.level == 1
        if blocks and not is_whole_file:
            start = next(line for line in range(section.start, stop) if document.lines[line].strip())
            end = document.content_end(start, max(span(blocks[-1])[1], parts[-1].start))
            yield WholeSection(file, document, range(start, end), parts)


def agents_over(places: Places, settings: Settings) -> list[str]:
    """Return the agents that load more than the budget or their own limit. The one that loads most is first."""
    weights = bytes_loaded_by_team(places.loading)
    return [
        agent
        for agent in sorted(weights, key=lambda agent: -weights[agent])
        if 0 < settings.token_budget < estimate_tokens(weights[agent])
        or (agent == "codex" and chain_to(places.loading, "").is_cut)
    ]


def over_budget_notice(
    places: Places, settings: Settings, is_silenced: Callable[[str], bool]
) -> Dropped | None:
    """Return a notice of what to shorten, if an agent loads too much in every session."""
    if not (over := agents_over(places, settings)):
        return None
    weight = loaded_by_agent(places.loading, over[0], places.loading.always[over[0]])
    if 0 < settings.token_budget < estimate_tokens(weight.total):
        fault = (
            f"Agents load {estimate_tokens(weight.total):,} tokens in every session, "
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
    what = "the skills' descriptions" if is_of_skills else _with_longest_sections(file, places)
    return None if is_silenced(file) else notice(fault, "over_budget", f"shorten {what}, or raise {setting}")


def _with_longest_sections(file: str, places: Places) -> str:
    outermost, end = [], 0
    for section in whole_sections(file, places.files.document(file)):
        if section.lines.start >= end:
            outermost.append((section.tokens, section.title))
            end = section.lines.stop
    named = [
        f'"{cut_middle(redact(title), _MAX_TITLE)}" {size:,}'
        for size, title in sorted(outermost, reverse=True)[:_SECTIONS_NAMED]
    ]
    return f"{file} (longest sections, in tokens: {', '.join(named)})" if named else file
