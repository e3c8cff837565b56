"""The file that keeps passages' vectors by the hash of their text. Losing it costs only time."""

import hashlib
from contextlib import suppress
from pathlib import Path

from memorybot.disk import write_file

_HASH_BYTES = 32
_MAX_VECTORS = 10_000


def key_of(text: str) -> bytes:
    return hashlib.sha256(text.encode(errors="replace")).digest()


def read_vectors(path: Path, model: bytes, width: int) -> dict[bytes, bytes]:
    """Empty if the file is missing, damaged, or another model's."""
    try:
        data = path.read_bytes()
    except OSError:
        return {}
    checksum, body = data[:_HASH_BYTES], data[_HASH_BYTES:]
    if checksum != _checksum(model, body):
        return {}
    rows = (body[start : start + _HASH_BYTES + width] for start in range(0, len(body), _HASH_BYTES + width))
    return {row[:_HASH_BYTES]: row[_HASH_BYTES:] for row in rows}


def write_vectors(path: Path, model: bytes, vectors: dict[bytes, bytes]) -> None:
    """Keeps the last of them."""
    body = b"".join(key + vector for key, vector in list(vectors.items())[-_MAX_VECTORS:])
    with suppress(OSError):
        path.parent.mkdir(mode=0o700, exist_ok=True)
        write_file(path, _checksum(model, body) + body)


def _checksum(model: bytes, body: bytes) -> bytes:
    return hashlib.sha256(model + body).digest()
