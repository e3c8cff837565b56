"""Turns text into vectors with ONNX Runtime. Only the `semantic` extra has what this imports."""

import hashlib
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# The runtime reports to its makers from the moment it loads, unless this is set.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

from memorybot.llm.minilm import NETWORK, TOKENIZER
from memorybot.text import printable

_MAX_TOKENS = 128
_MAX_CHARACTERS = 2000
_MAX_THREADS = 4
_FATAL_ONLY = 4


class Encoder:
    """Makes unit vectors, as bytes in half precision, so that a stored one equals a fresh one."""

    def __init__(self, folder: Path) -> None:
        network, vocabulary = (folder / NETWORK).read_bytes(), (folder / TOKENIZER).read_bytes()
        self.identity = hashlib.sha256(b"%d\0%b%b" % (_MAX_TOKENS, network, vocabulary)).digest()
        self._tokenizer = Tokenizer.from_buffer(vocabulary)
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_MAX_TOKENS)
        onnxruntime.disable_telemetry_events()
        onnxruntime.set_default_logger_severity(_FATAL_ONLY)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(network, options, providers=["CPUExecutionProvider"])
        self._inputs = [node.name for node in self._session.get_inputs()]

    def vector(self, text: str) -> bytes:
        """Encode one text. In a batch, a quantized model's answer would depend on the other texts."""
        ids = np.array([self._tokenizer.encode(printable(text[:_MAX_CHARACTERS])).ids], dtype=np.int64)
        known = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        total = self._session.run(None, {name: known[name] for name in self._inputs})[0][0].sum(axis=0)
        return bytes((total / (np.linalg.norm(total) or 1)).astype("<f2").tobytes())

    def vectors(self, texts: Sequence[str]) -> list[bytes]:
        with ThreadPoolExecutor(min(_MAX_THREADS, os.cpu_count() or 1)) as threads:
            return list(threads.map(self.vector, texts))

    @staticmethod
    def cosines(vector: bytes, others: Sequence[bytes]) -> list[float]:
        ours = np.frombuffer(vector, "<f2").astype(np.float64)
        theirs = np.frombuffer(b"".join(others), "<f2").reshape(len(others), len(ours))
        # Unlike `@`, this makes no copy of them all in double precision.
        return list(np.einsum("ij,j->i", theirs, ours).tolist())
