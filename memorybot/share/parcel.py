"""One digest as it lies in a ref: JSON, which is compressed and sealed if the team has a key."""

import json
import zlib
from typing import Annotated

from pydantic import AwareDatetime, Field, TypeAdapter

from memorybot.records import Digest
from memorybot.store.sealing import Opener, SealError, is_sealed, seal

DIGESTS = "digests"
TOMBSTONES = "forgotten"
SIZE_LIMIT = 4_000_000
TOO_LARGE = f"larger than {SIZE_LIMIT // 1_000_000} MB"

_TIMES = TypeAdapter(list[AwareDatetime])
# They are handed to git, which would take anything else for an option or a revision.
_COMMIT_IDS = TypeAdapter(list[Annotated[str, Field(pattern=r"^[0-9a-f]{4,64}$")]])


class ParcelError(Exception):
    """The message completes "the digest is ..."."""


def pack(content: bytes, public_key: str | None) -> bytes:
    return seal(zlib.compress(content), public_key) if public_key else content


def unpack(data: bytes, opener: Opener, allows_plain_text: bool) -> Digest:
    if not (is_sealed(data) or allows_plain_text):
        raise ParcelError("damaged, or not sealed")
    try:
        if is_sealed(data):
            data = zlib.decompressobj().decompress(opener.open(data), SIZE_LIMIT + 1)
        if len(data) > SIZE_LIMIT:
            raise ParcelError(TOO_LARGE)
        if json.loads(data)["format"] > Digest.model_fields["format"].default:
            raise ParcelError("from a newer memorybot")
        digest = Digest.model_validate_json(data)
        actions = [
            *digest.failures,
            *digest.searches,
            *(step for turn in digest.turns for step in turn.steps),
        ]
        times = [each.at for dated in (digest.turns, digest.commits, actions) for each in dated]
        _TIMES.validate_python([digest.collected, *times])
        _COMMIT_IDS.validate_python([sha for each in digest.commits for sha in (each.sha, *each.became)])
    except SealError as error:
        raise ParcelError(str(error)) from error
    except (zlib.error, ValueError, TypeError, KeyError, RecursionError) as error:
        raise ParcelError("damaged") from error
    return digest
