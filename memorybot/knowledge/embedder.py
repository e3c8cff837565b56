"""How close texts are in meaning. Nothing is imported or downloaded until there is something to compare."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path

from memorybot.config import variable
from memorybot.knowledge.minilm import VARIABLE, UnavailableError, model_folder
from memorybot.knowledge.vectors import key_of, read_vectors, write_vectors

_LIBRARIES = ("onnxruntime", "numpy", "tokenizers", "huggingface_hub")
_OFF = ("0", "off", "false", "no")
_MAX_THREADS = 4

Question = tuple[str, Sequence[str]]


class Embedder:
    def __init__(self, cache: Path, warn: Callable[[str], None]) -> None:
        self._cache = cache
        self._warn = warn
        self._folder: Path | None = None
        self._has_failed = False

    def similarities(self, questions: Sequence[Question], keep: bool) -> list[list[float]] | None:
        """Each text's cosine to each of its candidates, or None, after one warning, if there is no model.

        `keep` stores the candidates' vectors. A text's own vector is never stored.
        """
        if self._has_failed or not any(candidates for _, candidates in questions):
            return None
        try:
            return self._compare(questions, keep)
        except UnavailableError as error:
            reason = str(error)
        except Exception as error:  # The runtime's and the tokenizer's errors have no narrower base.
            reason = f"it failed with {type(error).__name__}"
        self._has_failed = True
        self._warn(
            f"Comparing by words alone, without the embedding model: {reason}. "
            f"Set {VARIABLE} to a folder that holds the model, or to 0."
        )
        return None

    def _compare(self, questions: Sequence[Question], keep: bool) -> list[list[float]]:
        from memorybot.knowledge.encoder import Encoder, cosines

        self._folder = self._folder or model_folder(self._warn)
        encoder = Encoder(self._folder)
        asked = [encoder.vector(text) for text, _ in questions]
        keys = {text: key_of(text) for text in {each: None for _, pool in questions for each in pool}}
        vectors = read_vectors(self._cache, encoder.identity, len(asked[0])) if keep else {}
        new = [text for text, key in keys.items() if key not in vectors]
        with ThreadPoolExecutor(min(_MAX_THREADS, os.cpu_count() or 1)) as threads:
            vectors.update(zip((keys[text] for text in new), threads.map(encoder.vector, new), strict=True))
        if keep and new:
            for key in keys.values():  # Those in use go last, where they are kept longest.
                vectors[key] = vectors.pop(key)
            write_vectors(self._cache, encoder.identity, vectors)
        return [
            cosines(vector, [vectors[keys[each]] for each in pool])
            for vector, (_, pool) in zip(asked, questions, strict=True)
        ]


def load_embedder(cache_folder: Path, warn: Callable[[str], None]) -> Embedder | None:
    """None without the `semantic` extra, or if it is turned off."""
    if (variable(VARIABLE) or "").lower() in _OFF:
        return None
    if all(map(find_spec, _LIBRARIES)):
        return Embedder(cache_folder / "vectors", warn)
    if variable(VARIABLE):
        warn(f"{VARIABLE} has no effect until memorybot is installed with its `semantic` extra.")
    return None
