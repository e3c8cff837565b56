"""Finds providers' own token formats with Kingfisher, which never uses the network to scan."""

from collections.abc import Iterator
from functools import cache

from kingfisher_sdk import Scanner

from memorybot.errors import MemorybotError
from memorybot.redact.marks import Span
from memorybot.redact.values import is_known_word

_scanner = cache(Scanner)


def find(text: str) -> Iterator[Span]:
    data = text.encode()
    try:
        findings = _scanner().scan(data)
    except (RuntimeError, ValueError, OSError) as error:
        raise MemorybotError(
            f"The secret scanner failed ({type(error).__name__}), so the text was not stored or sent.",
            "Reinstall kingfisher-secret-scanner, and run this again.",
        ) from error
    # Findings that Kingfisher calls invisible are halves of a credential, and go too.
    for finding in findings:
        start = len(data[: finding.location["start_offset"]].decode(errors="ignore"))
        end = len(data[: finding.location["end_offset"]].decode(errors="ignore"))
        secret = text[start:end]
        if is_known_word(secret):  # As in `postgres://user:password@localhost`.
            continue
        yield start, end
        # A secret that is recognised beside its label may stand alone elsewhere in the text.
        position = text.find(secret) if len(secret) >= 12 else -1
        while position >= 0:
            yield position, position + len(secret)
            position = text.find(secret, position + len(secret))
