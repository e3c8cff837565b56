"""The files that this clone's ref should hold.

They lie in a private folder and not in a local ref, where `git push --mirror` would take them anywhere.
"""

from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from memorybot.disk import write_file
from memorybot.records import Digest
from memorybot.share.parcel import DIGESTS, SIZE_LIMIT, TOMBSTONES, pack
from memorybot.store.erasure import session_name
from memorybot.text import fingerprint


def content_of(digest: Digest) -> bytes:
    return digest.model_dump_json().encode()


def fits(digest: Digest) -> bool:
    return len(content_of(digest)) <= SIZE_LIMIT


def file_name(digest: Digest, key: str | None) -> str:
    """Sealing never gives the same bytes twice, so the name tells whether it needs doing again."""
    return f"{DIGESTS}/{session_name(digest.session)}.{fingerprint(key, digest.model_dump_json(), length=12)}"


def tombstone_name(session: str) -> str:
    return f"{TOMBSTONES}/{session}"


def session_in(name: str) -> str:
    return name.partition("/")[2].partition(".")[0]


class Outbox:
    def __init__(self, state: Path) -> None:
        self.folder = state / "outbox"

    def names(self) -> list[str]:
        found = (path for path in self.folder.glob("*/*") if not path.name.startswith("."))
        return sorted(path.relative_to(self.folder).as_posix() for path in found)

    def add(self, digests: Mapping[str, Digest], key: str | None) -> None:
        for name in digests.keys() - self.names():
            self._write(name, pack(content_of(digests[name]), key))

    def keep_only(self, names: Collection[str], tombstones: Iterable[str]) -> None:
        markers = set(map(tombstone_name, tombstones))
        present = set(self.names())
        for name in markers - present:
            self._write(name, b"")
        for name in present - markers - set(names):
            (self.folder / name).unlink()

    def _write(self, name: str, content: bytes) -> None:
        self.folder.mkdir(mode=0o700, exist_ok=True)
        (self.folder / name).parent.mkdir(mode=0o700, exist_ok=True)
        write_file(self.folder / name, content)
