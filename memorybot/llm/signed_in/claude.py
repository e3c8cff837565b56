"""Asks Claude Code in print mode, with its tools and hooks off."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from memorybot.config import variable
from memorybot.llm.failure import ModelError
from memorybot.llm.signed_in.process import (
    INSTRUCTIONS,
    REPLY_TOKENS,
    CliAnswer,
    CliError,
    CliQuestion,
    Launcher,
    Login,
    Program,
)
from memorybot.text import decoded

_KEYS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
_VARIABLES = {
    # Bare mode, which never reads a subscription's login.
    "CLAUDE_CODE_SIMPLE": "0",
    # Even with no tools, it would read and send any file that a message names as @path.
    "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",
    "CLAUDE_CODE_DISABLE_ADVISOR_TOOL": "1",
    "CLAUDE_CODE_MAX_RETRIES": "2",
    "DISABLE_AUTOUPDATER": "1",
}
_ARGUMENTS = (
    "--print",
    "--safe-mode",
    "--tools", "",
    "--strict-mcp-config",
    "--disable-slash-commands",
    "--no-session-persistence",
    "--permission-mode", "dontAsk",
    "--max-turns", "3",
    "--system-prompt", INSTRUCTIONS,
    "--output-format", "json",
)  # fmt: skip


class _Tokens(BaseModel):
    input_tokens: int = 0
    cache_creation_input_tokens: int = 0
    cache_read_input_tokens: int = 0
    output_tokens: int = 0


class _Result(BaseModel):
    is_error: bool
    subtype: str = ""
    stop_reason: str | None = None
    total_cost_usd: float = 0
    result: str = ""
    errors: list[str] = []
    structured_output: dict[str, Any] | None = None
    usage: _Tokens = _Tokens()


class _Status(BaseModel):
    method: str = Field(alias="authMethod")
    provider: str = Field(alias="apiProvider")
    key_source: str | None = Field(default=None, alias="apiKeySource")


class _UserSettings(BaseModel):
    env: dict[str, object] = {}


class Claude:
    program = Program("claude", "Claude Code", "claude auth login", "anthropic", "claude-code", "Anthropic")
    # A paid call may make several requests, and makes no more once it has cost this many dollars.
    allowance = 0.25

    def __init__(self, launcher: Launcher) -> None:
        self._launcher = launcher
        self._has_subscription = False

    def login(self) -> Login:
        # A gateway keeps its key, or it would be sent the subscription's token instead.
        withheld = () if _has_gateway() else _KEYS
        # It reports a subscription's token and a gateway's alike, so it is asked without the first.
        hidden = (*withheld, "CLAUDE_CODE_OAUTH_TOKEN")
        arguments = [*_settings_options(_VARIABLES), "auth", "status", "--json"]
        output = self._launcher.run(self.program, arguments, _VARIABLES, hidden).output
        try:
            status = _Status.model_validate_json(output[output.find("{") : output.rfind("}") + 1])
        except ValueError:
            return Login(is_billed=True, withheld=withheld)
        has_key = status.key_source is not None or status.method not in ("claude.ai", "none")
        is_billed = has_key or status.provider != "firstParty"
        is_signed_in = status.method == "claude.ai" or bool(variable("CLAUDE_CODE_OAUTH_TOKEN"))
        self._has_subscription = is_signed_in and not is_billed
        return Login(is_billed, withheld)

    def ask(self, question: CliQuestion, login: Login) -> CliAnswer:
        limit = {"CLAUDE_CODE_MAX_OUTPUT_TOKENS": str(REPLY_TOKENS)} if login.is_billed else {}
        variables = _VARIABLES | limit
        arguments = [*_ARGUMENTS, *_settings_options(variables), "--json-schema", json.dumps(question.schema)]
        arguments += ["--max-budget-usd", str(self.allowance)] if login.is_billed else []
        arguments += ["--model", question.model] if question.model else []
        finished = self._launcher.run(self.program, arguments, variables, login.withheld, question.prompt)
        result = _parse_result(finished.output)
        if result is None:
            raise finished.failure()
        text = result.result if result.structured_output is None else json.dumps(result.structured_output)
        used = result.usage
        read = used.input_tokens + used.cache_creation_input_tokens + used.cache_read_input_tokens
        answer = CliAnswer(text, read, used.output_tokens, result.total_cost_usd)
        words = result.result or " ".join(result.errors) or result.subtype
        if result.stop_reason == "refusal":
            raise CliError(words, "filtered", answer)
        if result.subtype == "error_max_budget_usd":
            raise CliError(words, "too_long", answer)
        if result.is_error and self._has_subscription and words.startswith("Not logged in"):
            raise ModelError(
                "refused",
                "Claude Code has a subscription's login, but does not read it in print mode, as under --bare.",
                "Update memorybot, or go back to an earlier Claude Code. To pay with an API key instead,"
                " within max_cost, set MEMORYBOT_MODEL to anthropic/NAME.",
            )
        # A model that never fitted the schema has given a malformed reply, whose tokens count.
        if result.is_error and not result.subtype.startswith("error_max_"):
            raise CliError(words, used=answer)
        return answer


def _settings_options(variables: dict[str, str]) -> list[str]:
    """Return options that load the user's settings, for the login, but keep their `env` from beating ours."""
    settings = json.dumps({"disableAllHooks": True, "env": variables})
    return ["--setting-sources", "user", "--settings", settings]


def _has_gateway() -> bool:
    file = Path(variable("CLAUDE_CONFIG_DIR") or Path.home() / ".claude") / "settings.json"
    try:
        user_env = _UserSettings.model_validate_json(decoded(file.read_bytes())).env
    except FileNotFoundError:
        user_env = {}
    except (OSError, ValueError):  # It may have one, and a key that it keeps is counted.
        return True
    return bool(variable("ANTHROPIC_BASE_URL") or user_env.get("ANTHROPIC_BASE_URL"))


def _parse_result(output: str) -> _Result | None:
    """Find the result. With `verbose` set it ends a list of messages, and a wrapper may print other lines."""
    for line in reversed(output.split("\n")):
        with suppress(ValueError, RecursionError):
            printed = json.loads(line)
            return _Result.model_validate(printed[-1] if printed and isinstance(printed, list) else printed)
    return None
