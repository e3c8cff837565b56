"""Counts the text that an agent loads in every session."""

import posixpath
from collections.abc import Iterable
from dataclasses import dataclass
from math import ceil

from memorybot.instructions.files import Files
from memorybot.instructions.loading import AgentLayout, TeamLayout
from memorybot.instructions.markdown import Document
from memorybot.instructions.tree import folders_above

BYTES_A_TOKEN = 4
CODEX_SETTINGS = ".codex/config.toml"
LIMIT_SETTING = "project_doc_max_bytes"

_DEFAULT_LIMIT = 32 << 10


@dataclass(frozen=True)
class LoadedTokens:
    """The bytes that an agent always loads, by path: instructions whole, and each skill's listing."""

    instructions: dict[str, int]
    skills: dict[str, int]

    @property
    def total(self) -> int:
        return sum(self.instructions.values()) + sum(self.skills.values())

    @property
    def is_mostly_skills(self) -> bool:
        return sum(self.skills.values()) > sum(self.instructions.values())


def estimate_tokens(size: int) -> int:
    """Estimate the tokens in so many bytes."""
    return ceil(size / BYTES_A_TOKEN)


def body_size(document: Document) -> int:
    """Return the bytes of a document without its front matter."""
    return len(document.text(document.front_matter_end).encode(errors="replace"))


def listing_size(document: Document) -> int:
    """Return the bytes that an agent holds of a skill before it uses it."""
    return len(f"{document.field('name')}: {document.field('description')}".encode(errors="replace"))


def loaded_by_agent(layout: AgentLayout, agent: str, instructions: Iterable[str]) -> LoadedTokens:
    """Return what the agent loads in every session, given the instruction files that it starts with."""
    document, paths = layout.files.document, sorted(instructions)
    if agent == "copilot-cli":  # It reads every agent's file, and drops exact copies.
        paths = list({layout.files.read(path): path for path in paths}.values())
    return LoadedTokens(
        {path: body_size(document(path)) for path in paths},
        {path: listing_size(document(path)) for path in sorted(layout.skills_of(agent))},
    )


def bytes_loaded_by_team(loading: TeamLayout) -> dict[str, int]:
    """Return the bytes that each of the team's agents loads in every session."""
    return {agent: loaded_by_agent(loading, agent, paths).total for agent, paths in loading.always.items()}


@dataclass(frozen=True)
class CodexChain:
    """The files that Codex loads from the root down to a folder, each a real path with its size in bytes."""

    folder: str
    files: tuple[tuple[str, int], ...]
    limit: int

    @property
    def size(self) -> int:
        return sum(size for _, size in self.files)

    @property
    def is_cut(self) -> bool:
        """Whether Codex drops the end. A limit of 0 says that it is to read none of them."""
        return 0 < self.limit < self.size


def chain_to(layout: AgentLayout, folder: str) -> CodexChain:
    """Return what Codex loads when it is started in the folder."""
    folders = ["", *reversed(folders_above(f"{folder}/"))] if folder else [""]
    paths = [path for parent in folders for path in layout.entry_points("codex", parent)]
    limits = [limit for parent in folders if (limit := _limit_in(layout.files, parent)) is not None]
    sizes = tuple((path, len(layout.files.content(path))) for path in paths)
    return CodexChain(folder, sizes, limits[-1] if limits else _DEFAULT_LIMIT)


def _limit_in(files: Files, folder: str) -> int | None:
    limit = files.setting(posixpath.join(folder, CODEX_SETTINGS), LIMIT_SETTING)
    return limit if type(limit) is int else None
