"""Where the private half of a team's key is found: the environment, or the file that `init` saved."""

from pathlib import Path

from memorybot.config import user_folder, variable
from memorybot.disk import read_file, write_file
from memorybot.store.sealing import key_id, private_keys, public_half
from memorybot.text import encoding_of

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
