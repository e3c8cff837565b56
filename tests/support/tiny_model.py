"""A real ONNX model that looks each word up in a table, so that a test decides which words mean the same."""

import struct

from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

_FLOAT, _INT64 = 1, 7


def _varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _message(*fields):
    """Protocol buffers, from (field number, value) pairs."""
    return b"".join(
        _varint(number << 3) + _varint(value)
        if isinstance(value, int)
        else _varint(number << 3 | 2) + _varint(len(value)) + value
        for number, value in fields
    )


def _port(name, kind):
    return _message((1, name), (2, _message((1, _message((1, kind))))))


def write_model(folder, *meanings):
    """Each meaning is a string of synonyms. Other words mean nothing."""
    words = {"[UNK]": None} | {
        word: number for number, group in enumerate(meanings) for word in group.split()
    }
    cells = [float(meaning == number) for meaning in words.values() for number in range(len(meanings))]
    data = struct.pack(f"<{len(cells)}f", *cells)
    table = _message((1, len(words)), (1, len(meanings)), (2, _FLOAT), (8, b"table"), (9, data))
    node = _message((1, b"table"), (1, b"input_ids"), (2, b"states"), (4, b"Gather"))
    ports = (11, _port(b"input_ids", _INT64)), (12, _port(b"states", _FLOAT))
    graph = _message((1, node), (2, b"tiny"), (5, table), *ports)
    (folder / "onnx").mkdir(parents=True, exist_ok=True)
    (folder / "onnx/model_quantized.onnx").write_bytes(_message((1, 8), (7, graph), (8, _message((2, 13)))))
    tokenizer = Tokenizer(models.WordLevel({word: number for number, word in enumerate(words)}, "[UNK]"))
    tokenizer.normalizer = normalizers.Lowercase()
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(folder / "tokenizer.json"))
