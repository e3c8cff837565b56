"""A Codex home that holds the user's login and provider, and none of their customisation.

Codex has no switch for the AGENTS.md in its home.
"""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from memorybot.config import variable
from memorybot.llm.failure import ModelError
from memorybot.parsing import toml_table

_STORE = "cli_auth_credentials_store"
# Without these, the words could go to another service or account than the user's Codex sends them to.
_CONNECTION = (
    "model",
    "model_provider",
    "openai_base_url",
    "chatgpt_base_url",
    "forced_login_method",
    "forced_chatgpt_workspace_id",
    "analytics",
    "feedback",
)


@dataclass(frozen=True)
class Home:
    """`overrides` are options for any command, and `flags` are for `codex exec`.

    `connection` has the user's settings that say where its requests go.
    """

    folder: Path
    connection: dict[str, Any]
    overrides: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()


def prepare_home(scratch: Path, settings: dict[str, Any]) -> Home:
    own = Path(variable("CODEX_HOME") or Path.home() / ".codex").absolute()
    theirs = _read_settings(own / "config.toml")
    connection = {key: theirs[key] for key in _CONNECTION if key in theirs}
    settings = connection | settings
    login, store = own / "auth.json", theirs.get(_STORE)
    providers = theirs.get("model_providers", {})
    in_keyring = store == "keyring" or (store == "auto" and not login.exists())
    if in_keyring and theirs.get("model_provider") not in providers:
        return _own_home(own, connection, settings | {_STORE: store})
    settings |= {"model_providers": providers, _STORE: "file"}
    import tomlkit

    (scratch / "config.toml").write_text(tomlkit.dumps(settings), encoding="utf-8")
    if login.exists():
        # A link, since a token that Codex refreshed in a copy would sign the user out.
        (scratch / "auth.json").symlink_to(login)
    return Home(scratch, connection)


def _own_home(own: Path, connection: dict[str, Any], settings: dict[str, Any]) -> Home:
    """The keyring files a login under its home's path, so no other home finds it."""
    for file in (own / "AGENTS.override.md", own / "AGENTS.md"):
        if file.is_file() and file.read_bytes().strip():
            raise ModelError(
                "refused",
                f"With its login in the keyring, Codex cannot be kept from loading {file}.",
                f'Set {_STORE} = "file" in {own / "config.toml"} and run `codex login`, or move that file.',
            )
    overrides = tuple(f"--config={key}={_inline_toml(value)}" for key, value in settings.items())
    return Home(own, connection, overrides, ("--ignore-user-config",))


def _inline_toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}={_inline_toml(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_inline_toml, value))}]"
    return json.dumps(value, ensure_ascii=False)


def _read_settings(file: Path) -> dict[str, Any]:
    try:
        settings = toml_table(file.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        return {}
    except ValueError as error:
        raise ModelError("refused", f"{file} is not valid TOML: {error}.", "Correct it.") from error
    profiles = settings.get("profiles")
    profile = profiles.get(str(settings.get("profile"))) if isinstance(profiles, dict) else None
    return settings | profile if isinstance(profile, dict) else settings
