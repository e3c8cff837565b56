"""Asks `codex exec`. It has no one switch for its tools: some are features, and some come with the model."""

import json
import re
import threading
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from memorybot.config import variable
from memorybot.llm.failure import ModelError
from memorybot.llm.signed_in.process import (
    INSTRUCTIONS,
    CliAnswer,
    CliError,
    CliQuestion,
    Finished,
    Launcher,
    Login,
    Program,
    scratch_folder,
)
from memorybot.parsing import toml_table
from memorybot.text import decoded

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
_KEYS = ("CODEX_API_KEY", "OPENAI_API_KEY")
_FEATURES_OFF = (
    "apps", "browser_use", "code_mode", "code_mode_only", "computer_use", "goals", "hooks", "image_generation",
    "memories", "multi_agent", "multi_agent_v2", "plugins", "shell_snapshot", "shell_tool", "sleep_tool",
    "tool_suggest", "unbounded_connection_retries", "unified_exec", "view_image",
)  # fmt: skip
_OFF = {"enabled": False}
_SETTINGS = {
    "instructions": INSTRUCTIONS,
    "approval_policy": "never",
    "web_search": "disabled",
    "project_doc_max_bytes": 0,
    "include_environment_context": False,
    "include_permissions_instructions": False,
    "include_collaboration_mode_instructions": False,
    "features": dict.fromkeys(_FEATURES_OFF, False),
    "cloud": {"skills": _OFF},
    "tools": {"experimental_request_user_input": _OFF, "update_plan": _OFF},
}
_MODEL_WITHOUT_TOOLS: dict[str, object] = {
    "tool_mode": None,
    "shell_type": "disabled",
    "apply_patch_tool_type": None,
    "multi_agent_version": None,
    "supports_search_tool": False,
    "experimental_supported_tools": [],
}
_EXEC = ("exec", "--json", "--ephemeral", "--skip-git-repo-check", "--ignore-rules", "--sandbox", "read-only")
_SKILL_NAME = re.compile(r"\$([\w:-]+)", re.ASCII)
_SKILL_LINK = re.compile(r"\]\s*\(\s*(?:skill://)?(/[^)\x00-\x1f\x7f]{0,1000}SKILL\.md)")
_NOT_TOOLS = ("agent_message", "reasoning", "error")


@dataclass(frozen=True)
class _CodexHome:
    """A CODEX_HOME to run in.

    `connection` has the user's settings that say where requests go. `overrides` are options for any
    command, and `flags` are for `codex exec`.
    """

    folder: Path
    connection: dict[str, Any]
    overrides: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()


class _Catalogue(BaseModel):
    models: list[dict[str, Any]]


class _Detail(BaseModel):
    type: str = ""
    text: str = ""
    message: str = ""
    input_tokens: int = 0
    output_tokens: int = 0


class _CodexEvent(BaseModel):
    type: str
    item: _Detail | None = None
    error: _Detail = _Detail()
    usage: _Detail = _Detail()


class Codex:
    program = Program("codex", "Codex", "codex login", "openai", "codex", "OpenAI")
    # It takes no limit on what a call may spend.
    allowance = 0.0

    def __init__(self, launcher: Launcher) -> None:
        self._launcher = launcher
        self._catalogue = ""
        self._lock = threading.Lock()

    def login(self) -> Login:
        with scratch_folder() as scratch:
            home = _prepare_home(scratch, _SETTINGS)
            has_provider = home.connection.get("model_provider", "openai") != "openai"
            has_gateway = "openai_base_url" in home.connection or variable("OPENAI_BASE_URL")
            # Either keeps its key, or it would be sent the subscription's token instead.
            if has_provider or (has_gateway and variable("CODEX_API_KEY")):
                return Login(is_billed=True, withheld=())
            status = self._run(["login", "status", *home.overrides], home.folder, _KEYS)
        lines = {*status.output.splitlines(), *status.errors.splitlines()}
        return Login(is_billed=lines.isdisjoint(("Logged in using ChatGPT", "Not logged in")), withheld=_KEYS)

    def ask(self, question: CliQuestion, login: Login) -> CliAnswer:
        with scratch_folder() as scratch:
            models, schema = scratch / "models.json", scratch / "schema.json"
            models.write_text(self._models_without_tools(login))
            schema.write_text(json.dumps(_strict(question.schema)))
            settings = {"model_catalog_json": str(models), "skills": _skills_off(question.prompt)}
            home = _prepare_home(scratch, _SETTINGS | settings)
            arguments = [*_EXEC, *home.flags, *home.overrides, "--output-schema", str(schema)]
            arguments += ["--model", question.model] if question.model else []
            return _parse_answer(self._run([*arguments, "-"], home.folder, login.withheld, question.prompt))

    def _models_without_tools(self, login: Login) -> str:
        with self._lock:
            if not self._catalogue:
                with scratch_folder() as scratch:
                    home = _prepare_home(scratch, _SETTINGS)
                    finished = self._run(["debug", "models", *home.overrides], home.folder, login.withheld)
                try:
                    models = _Catalogue.model_validate_json(finished.output).models
                except ValueError as error:
                    raise finished.failure() from error
                self._catalogue = json.dumps({"models": [model | _MODEL_WITHOUT_TOOLS for model in models]})
            return self._catalogue

    def _run(self, arguments: list[str], home: Path, withheld: tuple[str, ...], prompt: str = "") -> Finished:
        finished = self._launcher.run(self.program, arguments, {"CODEX_HOME": str(home)}, withheld, prompt)
        # It always warns of a home in a temporary folder.
        errors = (line for line in finished.errors.splitlines() if not line.startswith("WARNING: proceeding"))
        return Finished(finished.code, finished.output, "\n".join(errors))


def _prepare_home(scratch: Path, settings: dict[str, Any]) -> _CodexHome:
    """Set up a home with the user's login and connection, and none of their other settings."""
    own = Path(variable("CODEX_HOME") or Path.home() / ".codex").absolute()
    user_settings = _read_settings(own / "config.toml")
    connection = {key: user_settings[key] for key in _CONNECTION if key in user_settings}
    settings = connection | settings
    login, store = own / "auth.json", user_settings.get(_STORE)
    providers = user_settings.get("model_providers", {})
    in_keyring = store == "keyring" or (store == "auto" and not login.exists())
    if in_keyring and user_settings.get("model_provider") not in providers:
        return _own_home(own, connection, settings | {_STORE: store})
    settings |= {"model_providers": providers, _STORE: "file"}
    import tomlkit

    (scratch / "config.toml").write_text(tomlkit.dumps(settings), encoding="utf-8")
    if login.exists():
        # A link, since a token that Codex refreshed in a copy would sign the user out.
        (scratch / "auth.json").symlink_to(login)
    return _CodexHome(scratch, connection)


def _own_home(own: Path, connection: dict[str, Any], settings: dict[str, Any]) -> _CodexHome:
    """Use the user's own home. The keyring files a login under its home's path, so no other finds it."""
    for file in (own / "AGENTS.override.md", own / "AGENTS.md"):
        if file.is_file() and file.read_bytes().strip():
            raise ModelError(
                "refused",
                f"With its login in the keyring, Codex cannot be kept from loading {file}.",
                f'Set {_STORE} = "file" in {own / "config.toml"} and run `codex login`, or move that file.',
            )
    overrides = tuple(f"--config={key}={_inline_toml(value)}" for key, value in settings.items())
    return _CodexHome(own, connection, overrides, ("--ignore-user-config",))


def _inline_toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}={_inline_toml(member)}" for key, member in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_inline_toml, value))}]"
    return json.dumps(value, ensure_ascii=False)


def _read_settings(file: Path) -> dict[str, Any]:
    try:
        settings = toml_table(decoded(file.read_bytes()))
    except FileNotFoundError:
        return {}
    except ValueError as error:
        raise ModelError("refused", f"{file} is not valid TOML: {error}.", "Correct it.") from error
    profiles = settings.get("profiles")
    profile = profiles.get(str(settings.get("profile"))) if isinstance(profiles, dict) else None
    return settings | profile if isinstance(profile, dict) else settings


def _skills_off(prompt: str) -> dict[str, object]:
    """Return settings that turn skills off, even those that the prompt would load by $name or by a link."""
    named = [{"name": name} | _OFF for name in sorted(set(_SKILL_NAME.findall(prompt)))]
    linked = [{"path": path} | _OFF for path in sorted(set(_SKILL_LINK.findall(prompt)))]
    return {"include_instructions": False, "bundled": _OFF, "config": named + linked}


def _parse_answer(finished: Finished) -> CliAnswer:
    events = []
    for line in finished.output.split("\n"):
        with suppress(ValueError):
            events.append(_CodexEvent.model_validate_json(line))
    items = [event.item for event in events if event.item]
    if any(item.type not in _NOT_TOOLS for item in items):
        raise ModelError(
            "refused",
            "This version of Codex let the model use a tool, so its reply was discarded.",
            "Update memorybot and Codex, or choose another model.",
        )
    for event in events:
        if event.type == "turn.failed":
            raise CliError(event.error.message)
        if event.type == "turn.completed":
            texts = [item.text for item in items if item.type == "agent_message"]
            text = texts[-1] if texts else ""
            answer = CliAnswer(text, event.usage.input_tokens, event.usage.output_tokens)
            if not answer.text:  # It prints nothing of a refusal.
                raise CliError("it gave no answer.", "filtered", answer)
            return answer
    raise finished.failure()


def _strict(schema: dict[str, Any]) -> dict[str, Any]:
    """Fit a schema to OpenAI: every property required, no others, no defaults, nothing beside a $ref."""
    if "$ref" in schema:
        return {"$ref": schema["$ref"]}
    strict = {key: value for key, value in schema.items() if key != "default"}
    for key in strict.keys() & {"properties", "$defs"}:
        strict[key] = {name: _strict(part) for name, part in strict[key].items()}
    if "anyOf" in strict:
        strict["anyOf"] = [_strict(part) for part in strict["anyOf"]]
    if "items" in strict:
        strict["items"] = _strict(strict["items"])
    if "properties" in strict:
        strict |= {"required": list(strict["properties"]), "additionalProperties": False}
    return strict
