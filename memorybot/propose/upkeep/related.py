"""Which patches a reviewer would take or leave together."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence

from memorybot.propose.upkeep.patch import Patch
from memorybot.records import Finding

_SMALL = 3


def related(patches: Sequence[Patch]) -> list[list[Patch]]:
    """Those of one reference, one commit or one moved folder, and those whose lines touch."""
    return _joined([[each] for each in patches], _ties)


def with_small_ones_joined(groups: list[list[Patch]]) -> list[list[Patch]]:
    def only_file(group: list[Patch]) -> set[str]:
        files = {each.file for each in group}
        return files if len(files) == 1 and len(group) <= _SMALL else set()

    return _joined(groups, only_file)


def move_of(finding: Finding) -> tuple[str, str] | None:
    """The folders from and to which it went under its own name. The root is ""."""
    if not finding.fix or finding.kind not in ("path", "link", "import") or finding.problem == "case":
        return None
    old, new = (bare_path(each).split("/") for each in (finding.reference, finding.fix))
    if old[-1] != new[-1]:
        return None
    while old and new and old[-1] == new[-1]:
        del old[-1], new[-1]
    return "/".join(old), "/".join(new)


def bare_path(path: str) -> str:
    """The same from any folder that links to it."""
    return "/".join(part for part in path.removeprefix("@").split("/") if part not in ("", ".", ".."))


def _ties(group: list[Patch]) -> Iterator[Hashable]:
    yield from (
        ("edge", patch.file, line) for patch in group for line in (patch.lines.start, patch.lines.stop)
    )
    for finding in (each for patch in group for each in patch.findings):
        yield "reference", bare_path(finding.reference)
        if finding.commit:
            yield "commit", finding.commit
        if move := move_of(finding):
            yield "move", move


def _joined(
    groups: list[list[Patch]], ties_of: Callable[[list[Patch]], Iterable[Hashable]]
) -> list[list[Patch]]:
    joined: list[tuple[set[Hashable], list[Patch]]] = []
    for group in groups:
        ties = set(ties_of(group))
        near = [each for each in joined if each[0] & ties]
        joined = [each for each in joined if not each[0] & ties]
        patches = [*(patch for _, earlier in near for patch in earlier), *group]
        joined.append((ties.union(*(each for each, _ in near)), patches))
    return [patches for _, patches in joined]
