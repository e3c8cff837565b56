"""Where the private half of a team's key is found: the environment, or the file that `init` saved."""

import base64
import hashlib
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from memorybot.config import SETTINGS_FILE, user_folder, variable
from memorybot.disk import read_file, write_file
from memorybot.errors import MemorybotError
from memorybot.text import encoding_of, fingerprint

if TYPE_CHECKING:  # PyNaCl is loaded only where there is a key.
    from nacl.public import PrivateKey, SealedBox

_PUBLIC = "mbpk1_"
_PRIVATE = "mbsk1_"
_HEADER = b"memorybot-sealed "
_FORMAT = b"1"


class SealError(Exception):
    """The message says why the box stays shut."""


class NewerSealError(SealError):
    pass


def _spell(prefix: str, raw: bytes) -> str:
    # With a checksum: a mistyped public key would seal everything to nobody.
    return prefix + base64.urlsafe_b64encode(raw + hashlib.sha256(raw).digest()[:4]).decode()


def _raw(prefix: str, text: str) -> bytes | None:
    if not re.fullmatch(rf"{prefix}[\w-]{{48}}", text, re.ASCII):
        return None
    raw = base64.urlsafe_b64decode(text.removeprefix(prefix))[:32]
    return raw if _spell(prefix, raw) == text else None


def new_private_key() -> str:
    from nacl.public import PrivateKey

    return _spell(_PRIVATE, bytes(PrivateKey.generate()))


def private_keys(text: str, origin: str) -> list[str]:
    """Several, so that what was sealed before a rotation still opens. No error repeats a key."""
    keys = text.replace(",", " ").removeprefix("\ufeff").split()
    if any(key.startswith(_PUBLIC) for key in keys):
        raise MemorybotError(
            f"{origin} holds a public key.", f"Give it the private half, which starts with {_PRIVATE}."
        )
    if not all(_raw(_PRIVATE, key) for key in keys):
        raise MemorybotError(
            f"{origin} is not a memorybot key, or is cut short.",
            "Give it the whole content of the file that `memorybot init` saved.",
        )
    return keys


def _private(key: str) -> "PrivateKey":
    from nacl.public import PrivateKey

    return PrivateKey(_raw(_PRIVATE, key) or b"")


def public_half(private_key: str) -> str:
    return _spell(_PUBLIC, bytes(_private(private_key).public_key))


def check_public_key(key: str) -> bytes:
    if raw := _raw(_PUBLIC, key):
        return raw
    if _PRIVATE in key:
        raise MemorybotError(
            f"`share_key` in {SETTINGS_FILE} holds the private half of the key.",
            "Treat that key as leaked, and run `memorybot init --rotate-key`.",
        )
    raise MemorybotError(
        f"`share_key` in {SETTINGS_FILE} is not a memorybot public key, or has a typing error.",
        "Restore it from git, or run `memorybot init --rotate-key`.",
    )


def key_id(public_key: str) -> str:
    return fingerprint(public_key, length=12)


def is_sealed(data: bytes) -> bool:
    return data.startswith(_HEADER)


def seal(content: bytes, public_key: str) -> bytes:
    from nacl.public import PublicKey, SealedBox

    box = SealedBox(PublicKey(check_public_key(public_key))).encrypt(content)
    return b"%b%b %b\n%b" % (_HEADER, _FORMAT, key_id(public_key).encode(), box)


def _box(private_key: str) -> "SealedBox[PrivateKey]":
    from nacl.public import SealedBox

    return SealedBox(_private(private_key))


class Opener:
    def __init__(self, keys: Sequence[str]) -> None:
        self._boxes = {key_id(public_half(key)).encode(): _box(key) for key in keys}

    def open(self, data: bytes) -> bytes:
        from nacl.exceptions import CryptoError

        header, _, box = data.removeprefix(_HEADER).partition(b"\n")
        version, _, wanted = header.partition(b" ")
        if version != _FORMAT:
            raise NewerSealError("from a newer memorybot") if version.isdigit() else SealError("damaged")
        if wanted not in self._boxes:
            raise SealError("sealed to a key that you do not have")
        try:
            return self._boxes[wanted].decrypt(box)
        except CryptoError as error:
            raise SealError("damaged") from error


VARIABLE = "MEMORYBOT_KEY"


def key_file(public_key: str) -> Path:
    return user_folder() / "keys" / f"{key_id(public_key)}.key"


def _given() -> list[str]:
    return private_keys(variable(VARIABLE) or "", VARIABLE)


def _saved(public_key: str) -> list[str]:
    data = read_file(key_file(public_key))
    return private_keys(data.decode(encoding_of(data), "replace"), str(key_file(public_key)))


def find_keys(public_key: str | None) -> list[str]:
    return list(dict.fromkeys([*_given(), *(_saved(public_key) if public_key else [])]))


def team_keys(public_key: str) -> list[str]:
    """The private half and those before it. The environment's keys may be another team's."""
    return next((keys for keys in (_saved(public_key), _given()) if public_key in map(public_half, keys)), [])


def save_keys(keys: list[str]) -> Path:
    """Under the name of the first, which is the current one."""
    path = key_file(public_half(keys[0]))
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    write_file(path, (",".join(keys) + "\n").encode())
    return path
