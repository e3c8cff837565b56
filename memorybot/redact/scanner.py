"""Providers' own token formats, found by Kingfisher. Scanning never uses the network."""

from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

from memorybot.errors import MemorybotError
from memorybot.redact.values import is_known_word

if TYPE_CHECKING:
    from kingfisher_sdk import Scanner


@cache
def _scanner() -> "Scanner":
    from kingfisher_sdk import Scanner  # A sweep that finds nothing new has no use for it.

    return Scanner()


def find(text: str) -> Iterator[tuple[int, int]]:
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
