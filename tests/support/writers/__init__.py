"""A transcript writer for each agent, by the agent's name."""

from tests.support.transcripts import Claude, Codex
from tests.support.writers.aider import Aider
from tests.support.writers.copilot_cli import Copilot
from tests.support.writers.cursor import Cursor
from tests.support.writers.gemini_cli import Gemini
from tests.support.writers.opencode import OpenCode
from tests.support.writers.pi import Pi

WRITERS = {
    "claude-code": Claude,
    "codex": Codex,
    "gemini-cli": Gemini,
    "cursor": Cursor,
    "copilot-cli": Copilot,
    "opencode": OpenCode,
    "aider": Aider,
    "pi": Pi,
}
