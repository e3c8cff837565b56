"""Measures how close texts are in meaning. Nothing is loaded or downloaded until there is something to compare."""

import hashlib
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from memorybot.config import variable
from memorybot.disk import write_file
from memorybot.llm.minilm import VARIABLE, EmbeddingsUnavailableError, model_folder

if TYPE_CHECKING:
    from memorybot.llm.encoder import Encoder

_LIBRARIES = ("onnxruntime", "numpy", "tokenizers", "huggingface_hub")
_OFF = ("0", "off", "false", "no")
_HASH_BYTES = 32
_MAX_VECTORS = 10_000

Question = tuple[str, Sequence[str]]
_Result = TypeVar("_Result")


class Embedder:
    """Compares texts. Without the model, each method returns None, after one warning. Threads may share one."""

    def __init__(self, cache: Path, warn: Callable[[str], None]) -> None:
        self._cache = cache
        self._warn = warn
        self._encoder: Encoder | None = None
        self._loading = threading.Lock()
        self._has_failed = False

    def similarities(self, questions: Sequence[Question], keep: bool) -> list[list[float]] | None:
        """Return each text's cosine to each of its candidates.

        `keep` stores the candidates' vectors. A text's own vector is never stored.
        """
        if not any(candidates for _, candidates in questions):
            return None
        return self._attempt(lambda encoder: self._compare(encoder, questions, keep))

    def identity(self) -> bytes | None:
        """Return the model's hash. Vectors can be compared only if they were made under the same one."""
        return self._attempt(lambda encoder: encoder.identity)

    def vectors(self, texts: Sequence[str]) -> list[bytes] | None:
        return self._attempt(lambda encoder: encoder.vectors(texts))

    def cosines(self, text: str, vectors: Sequence[bytes]) -> list[float] | None:
        return self._attempt(lambda encoder: encoder.cosines(encoder.vector(text), vectors))

    def _attempt(self, work: Callable[["Encoder"], _Result]) -> _Result | None:
        if self._has_failed:
            return None
        try:
            return work(self._load())
        except EmbeddingsUnavailableError as error:
            reason = str(error)
        except Exception as error:  # The runtime's and the tokenizer's errors have no narrower base.
            reason = f"it failed with {type(error).__name__}"
        self._has_failed = True
        self._warn(
            f"Comparing by words alone, without the embedding model: {reason}. "
            f"Set {VARIABLE} to a folder that holds the model, or to 0."
        )
        return None

    def _load(self) -> "Encoder":
        from memorybot.llm.encoder import Encoder

        with self._loading:
            self._encoder = self._encoder or Encoder(model_folder(self._warn))
            return self._encoder

    def _compare(self, encoder: "Encoder", questions: Sequence[Question], keep: bool) -> list[list[float]]:
        asked = [encoder.vector(text) for text, _ in questions]
        candidates = dict.fromkeys(text for _, pool in questions for text in pool)
        keys = {text: hashlib.sha256(text.encode(errors="replace")).digest() for text in candidates}
        vectors = _read_vectors(self._cache, encoder.identity, len(asked[0])) if keep else {}
        new = [text for text, key in keys.items() if key not in vectors]
        vectors.update(zip((keys[text] for text in new), encoder.vectors(new), strict=True))
        if keep and new:
            for key in keys.values():  # Those in use go last, where they are kept longest.
                vectors[key] = vectors.pop(key)
            _write_vectors(self._cache, encoder.identity, vectors)
        return [
            encoder.cosines(vector, [vectors[keys[text]] for text in pool])
            for vector, (_, pool) in zip(asked, questions, strict=True)
        ]


def load_embedder(cache_folder: Path, warn: Callable[[str], None]) -> Embedder | None:
    """Return None without the `semantic` extra, or if embeddings are turned off."""
    if (variable(VARIABLE) or "").lower() in _OFF:
        return None
    if all(map(find_spec, _LIBRARIES)):
        return Embedder(cache_folder / "vectors", warn)
    if variable(VARIABLE):
        warn(f"{VARIABLE} has no effect until memorybot is installed with its `semantic` extra.")
    return None


def _read_vectors(path: Path, model: bytes, width: int) -> dict[bytes, bytes]:
    """Return the cached vectors: none if the file is missing, damaged, or another model's."""
    try:
        data = path.read_bytes()
    except OSError:
        return {}
    checksum, body = data[:_HASH_BYTES], data[_HASH_BYTES:]
    if checksum != _checksum(model, body):
        return {}
    rows = (body[start : start + _HASH_BYTES + width] for start in range(0, len(body), _HASH_BYTES + width))
    return {row[:_HASH_BYTES]: row[_HASH_BYTES:] for row in rows}


def _write_vectors(path: Path, model: bytes, vectors: dict[bytes, bytes]) -> None:
    """Cache the vectors, or the last of them if there are too many."""
    body = b"".join(key + vector for key, vector in list(vectors.items())[-_MAX_VECTORS:])
    with suppress(OSError):
        path.parent.mkdir(mode=0o700, exist_ok=True)
        write_file(path, _checksum(model, body) + body)


def _checksum(model: bytes, body: bytes) -> bytes:
    return hashlib.sha256(model + body).digest()
