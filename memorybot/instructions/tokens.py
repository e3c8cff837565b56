"""Counts the text that an agent loads in every session."""

import posixpath
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from math import ceil

from memorybot.instructions.loading import Layout, Loading
from memorybot.instructions.markdown import Document
from memorybot.instructions.tree import Tree, folders_above
from memorybot.parsing import toml_table
from memorybot.text import decoded

CODEX_SETTINGS = ".codex/config.toml"
LIMIT_SETTING = "project_doc_max_bytes"

_DEFAULT_LIMIT = 32 << 10


@dataclass(frozen=True)
class Chain:
    """`files` are the real paths with their bytes, from the root down."""

    folder: str
    files: tuple[tuple[str, int], ...]
    limit: int

    @property
    def size(self) -> int:
        return sum(size for _, size in self.files)

    @property
    def is_cut(self) -> bool:
        """A limit of 0 says that Codex is to read none of them."""
        return 0 < self.limit < self.size


def chain_to(layout: Layout, folder: str) -> Chain:
    folders = ["", *reversed(folders_above(f"{folder}/"))] if folder else [""]
    paths = [path for each in folders for path in layout.entry_points("codex", each)]
    limits = [limit for each in folders if (limit := _limit_in(layout.files, each)) is not None]
    sizes = tuple((path, len(layout.files.read(path) or b"")) for path in paths)
    return Chain(folder, sizes, limits[-1] if limits else _DEFAULT_LIMIT)


def _limit_in(files: Tree, folder: str) -> int | None:
    if path := files.real(posixpath.join(folder, CODEX_SETTINGS)):
        with suppress(ValueError):
            limit = toml_table(decoded(files.read(path) or b"")).get(LIMIT_SETTING)
            return limit if type(limit) is int else None
    return None


BYTES_A_TOKEN = 4


@dataclass(frozen=True)
class LoadedTokens:
    """In bytes, by path: instructions whole, and of skills the name and description."""

    instructions: dict[str, int]
    skills: dict[str, int]

    @property
    def total(self) -> int:
        return sum(self.instructions.values()) + sum(self.skills.values())

    @property
    def is_mostly_skills(self) -> bool:
        return sum(self.skills.values()) > sum(self.instructions.values())


def tokens(size: int) -> int:
    return ceil(size / BYTES_A_TOKEN)


def body_size(document: Document) -> int:
    return len(document.text(document.front_matter_end).encode(errors="replace"))


def listing_size(document: Document) -> int:
    """What an agent holds of a skill before it uses it."""
    return len(f"{document.field('name')}: {document.field('description')}".encode(errors="replace"))


def weigh(layout: Layout, agent: str, instructions: Iterable[str]) -> LoadedTokens:
    document, paths = layout.files.document, sorted(instructions)
    if agent == "copilot-cli":  # It reads every agent's file, and drops exact copies.
        paths = list({layout.files.read(path): path for path in paths}.values())
    return LoadedTokens(
        {path: body_size(document(path)) for path in paths},
        {path: listing_size(document(path)) for path in sorted(layout.skills_of(agent))},
    )


def team_weights(loading: Loading) -> dict[str, int]:
    """In bytes, by agent."""
    return {agent: weigh(loading, agent, paths).total for agent, paths in loading.always.items()}
