"""Finds text that is over the token budget, or over a limit at which an agent stops reading."""

from collections.abc import Iterator
from operator import attrgetter, itemgetter
from typing import Literal

from memorybot.check.context import CheckContext
from memorybot.config import SETTINGS_FILE
from memorybot.instructions.files import Files
from memorybot.instructions.loading import AgentLayout, title_of
from memorybot.instructions.paths import is_markdown
from memorybot.instructions.skills import MAX_DESCRIPTION, MAX_NAME
from memorybot.instructions.tokens import (
    CODEX_SETTINGS,
    LIMIT_SETTING,
    CodexChain,
    LoadedTokens,
    chain_to,
    estimate_tokens,
    loaded_by_agent,
)
from memorybot.records import Record
from memorybot.text import count

_CLAUDE_MAX_BYTES = 4 << 20
_CLAUDE_MAX_LISTING = 1536
_MAX_HOPS = {"claude-code": 4, "gemini-cli": 5}


class Oversize(Record):
    """Text that is over a limit. Past one that `is_hard`, the `agent` does not read it.

    `message` ends with the remedy.
    """

    file: str
    size: int
    limit: int
    unit: Literal["tokens", "bytes", "characters", "hops"]
    is_hard: bool
    agent: str
    message: str


def find_oversized(context: CheckContext, token_budget: int) -> list[Oversize]:
    """Return all that is over a limit, hard limits first. A `token_budget` of 0 is no budget."""
    layout = AgentLayout(context.files)
    sizes = [
        *_cut_by_codex(layout),
        *_skipped_by_claude(layout),
        *_imported_too_deep(layout),
        *_long_skill_fields(layout),
        *(_over_budget(layout, token_budget) if token_budget else ()),
    ]
    return sorted(sizes, key=lambda size: (not size.is_hard, size.file))


def _over_budget(layout: AgentLayout, budget: int) -> Iterator[Oversize]:
    """Yield each excess once: if agents share their largest text, for the agent that loads most."""
    by_agent = {
        agent: loaded_by_agent(layout, agent, layout.at_start(agent)) for agent in layout.provided_for
    }
    reported = set()
    for agent, loaded in sorted(by_agent.items(), key=lambda item: -item[1].total):
        if estimate_tokens(loaded.total) <= budget:
            return
        file, share, remedy = _largest_part(loaded)
        text = layout.files.read(file) if file in loaded.instructions else None
        if text not in reported:
            reported.add(text)
            yield Oversize(
                file=file,
                size=estimate_tokens(loaded.total),
                limit=budget,
                unit="tokens",
                is_hard=False,
                agent=agent,
                message=f"{title_of(agent)} loads {estimate_tokens(loaded.total):,} tokens in every session{share}, "
                f"over the budget of {budget:,}. {remedy}, or raise `token_budget` in `{SETTINGS_FILE}`.",
            )


def _largest_part(loaded: LoadedTokens) -> tuple[str, str, str]:
    """Return the file to shorten first, the words for its share, and the remedy."""
    if loaded.is_mostly_skills:
        share = f" ({estimate_tokens(sum(loaded.skills.values())):,} to list {count(len(loaded.skills), 'skill')})"
        return max(loaded.skills, key=loaded.skills.__getitem__), share, "Shorten the skills' descriptions"
    file, size = max(loaded.instructions.items(), key=itemgetter(1))
    share = (
        f" ({estimate_tokens(size):,} from this file)"
        if estimate_tokens(size) < estimate_tokens(loaded.total)
        else ""
    )
    return file, share, "Move narrow sections to a skill or a folder's own file"


def _cut_by_codex(layout: AgentLayout) -> Iterator[Oversize]:
    """Yield one for each file that is the largest of a chain, as a long root file pushes many folders over."""
    folders = [folder for folder in ("", *sorted(layout.folders)) if layout.entry_points("codex", folder)]
    blamed: dict[str, list[CodexChain]] = {}
    for chain in (chain_to(layout, folder) for folder in folders):
        if chain.is_cut:
            first, size = chain.files[0]
            file = first if size > chain.limit else max(chain.files, key=itemgetter(1))[0]
            blamed.setdefault(file, []).append(chain)
    for file, chains in blamed.items():
        chain = chains[0] if len(chains[0].files) == 1 else max(chains, key=attrgetter("size"))
        yield Oversize(
            file=file,
            size=chain.size,
            limit=chain.limit,
            unit="bytes",
            is_hard=True,
            agent="codex",
            message=f"{_what_codex_drops(layout.files, chain, len(chains) - 1)} "
            f"Shorten this file, or raise `{LIMIT_SETTING}` in `{CODEX_SETTINGS}`.",
        )


def _what_codex_drops(files: Files, chain: CodexChain, others: int) -> str:
    if len(chain.files) == 1:
        line = files.content(chain.files[0][0])[: chain.limit].count(b"\n") + 1
        return f"Codex reads {chain.limit:,} of these {chain.size:,} bytes, and stops in line {line:,}."
    also = f" The same goes for {count(others, 'other folder')}." if others else ""
    return (
        f"Started in `{chain.folder}`, Codex reads {chain.limit:,} of the {chain.size:,} bytes in the "
        f"{len(chain.files)} instruction files from the root down, and drops the end.{also}"
    )


def _entry_points(layout: AgentLayout, agent: str) -> list[str]:
    if agent not in layout.provided_for:
        return []
    named = [path for folder in ("", *layout.folders) for path in layout.entry_points(agent, folder)]
    rules = (rule.file for rule in layout.rules if rule.mechanism.agent == agent)
    return list(dict.fromkeys([*named, *rules]))


def _skipped_by_claude(layout: AgentLayout) -> Iterator[Oversize]:
    for path in layout.files.loaded(_entry_points(layout, "claude-code")):
        if (size := len(layout.files.content(path))) > _CLAUDE_MAX_BYTES:
            yield Oversize(
                file=path,
                size=size,
                limit=_CLAUDE_MAX_BYTES,
                unit="bytes",
                is_hard=True,
                agent="claude-code",
                message=f"Claude Code skips this file, as its {size:,} bytes are over 4 MiB. Shorten it.",
            )


def _imported_too_deep(layout: AgentLayout) -> Iterator[Oversize]:
    """Yield one for each file whose imports lie too deep even by the shortest way, naming the first."""
    files, reported = layout.files, set()
    for agent, limit in _MAX_HOPS.items():
        last = _entry_points(layout, agent)
        reached = set(last)
        for _ in range(limit):
            last = sorted(
                {file for path in filter(is_markdown, last) for file in files.imports(path)} - reached
            )
            reached.update(last)
        for path in filter(is_markdown, last):
            if (
                lost := [file for file in files.imports(path) if file not in reached]
            ) and path not in reported:
                reported.add(path)
                yield Oversize(
                    file=path,
                    size=limit + 1,
                    limit=limit,
                    unit="hops",
                    is_hard=True,
                    agent=agent,
                    message=f"{title_of(agent)} follows imports {limit} deep, so it never loads `{lost[0]}` "
                    "from here. Import that from a file nearer the start.",
                )


def _long_skill_fields(layout: AgentLayout) -> Iterator[Oversize]:
    """Yield each long name or description. Codex enforces the specification, and Claude Code allows more."""
    for_codex = layout.skills_of("codex")
    for path in layout.files.skills:
        is_claudes = path not in for_codex and "/.claude/skills/" in f"/{path}"
        for field, allowed in (("name", MAX_NAME), ("description", MAX_DESCRIPTION)):
            if (size := len(layout.files.document(path).field(field))) <= allowed:
                continue
            is_hard, limit, effect = True, allowed, "Codex skips a skill that has more than"
            if is_claudes and size > _CLAUDE_MAX_LISTING:
                limit, effect = _CLAUDE_MAX_LISTING, "Claude Code cuts it at"
            elif is_claudes:
                is_hard, effect = False, "the Agent Skills specification allows"
            yield Oversize(
                file=path,
                size=size,
                limit=limit,
                unit="characters",
                is_hard=is_hard,
                agent="claude-code" if is_claudes else "codex",
                message=f"The skill's {field} has {size:,} characters, and {effect} {limit:,}. Shorten it.",
            )
