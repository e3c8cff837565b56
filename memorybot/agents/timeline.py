"""Builds a session's events in the same way for every agent."""

import re
import sys
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime

from memorybot.agents import source
from memorybot.records import PLAN_OPENINGS, Commit, Event, EventKind, Session, Tokens
from memorybot.text import cut_counted, fingerprint, printable

# Besides our own event: the tools of Claude Code, OpenCode and Gemini CLI, which name no folder.
_LOAD = re.compile(r"(?:[Ss]kill|activate_skill|Skill by) /?(?P<name>[\w:.-]{1,100})|Skill at (?P<folder>.+)")


def load_text(place: str, command: str) -> str:
    """`place` is the skill's folder or its SKILL.md, as a path or a file URL. A slash `command` has none."""
    if command:
        return f"Skill by {command}"
    path = place.strip().removeprefix("file://").replace("\\", "/")
    folder = re.sub(r"(?i)(?<!/)/+(?:SKILL\.md)?$", "", path)
    return f"Skill at {folder}" if folder else ""


def is_load(event: Event) -> bool:
    """Whether it is one of those that `load_text` words."""
    return event.kind == "tool" and event.text.startswith(("Skill at ", "Skill by "))


def loaded(text: str) -> tuple[str, str] | None:
    """The name and folder of the skill that a tool event loaded. The folder is empty if it is not known."""
    if not (found := _LOAD.fullmatch(text)):
        return None
    return found["name"] or found["folder"].rpartition("/")[2], found["folder"] or ""


# A larger number is no count, and a sum of them would overflow in SQLite.
_MOST = 10**12

Counts = tuple[int | None, ...]


def as_count(value: object) -> int | None:
    return value if type(value) is int and 0 <= value < _MOST else None


def total(*values: object) -> int | None:
    """None if none of them is a count."""
    counts = [count for count in map(as_count, values) if count is not None]
    return sum(counts) if counts else None


def uncached(sent: object, *cached: object) -> int | None:
    """For agents whose input includes the cache's share."""
    count = as_count(sent)
    return count and max(count - (total(*cached) or 0), 0)


class TokenCounter:
    def __init__(self) -> None:
        self._responses: dict[tuple[str, str], Tokens] = {}

    def note(
        self,
        identity: str,
        model: str,
        *,
        fresh: object = None,
        output: object = None,
        cache_read: object = None,
        cache_write: object = None,
        partial: bool = False,
    ) -> None:
        """`fresh` is the uncached input. A response that is noted again keeps the largest of each count."""
        counts: Counts = (as_count(fresh), as_count(output), as_count(cache_read), as_count(cache_write))
        # Agents write zeros for a response that failed, or that has not ended yet.
        if not any(counts):
            return
        response = (identity, model)
        if earlier := self._responses.get(response):
            partial = partial and earlier.partial
            if earlier[1:5] != counts:
                counts = tuple(map(_larger, earlier[1:5], counts))
        elif len(self._responses) >= source.STEPS:
            return
        self._responses[response] = Tokens._make((model, *counts, partial))

    def tokens(self) -> tuple[tuple[str, Tokens], ...]:
        return tuple((fingerprint(*response), used) for response, used in self._responses.items())


def _larger(one: int | None, other: int | None) -> int | None:
    return other if one is None else max(one, other or 0)


def wrappers(names: str) -> re.Pattern[str]:
    """Finds the opening tags whose name matches this expression."""
    return re.compile(rf"<({names})(?: [^<>]{{0,500}})?>")


_WRAPPER = wrappers(
    r"system[-_](?:reminder|instruction)|ide_(?:opened_file|selection|diagnostics)"
    r"|local-command-(?:stdout|stderr|caveat)|bash-(?:input|stdout|stderr)|task-notification|teammate-message"
    r"|user-prompt-submit-hook|environment_context|user_instructions|subagent_notification|turn_aborted"
    r"|recommended_plugins|heartbeat"
)
_MACHINE_OPENINGS = (
    *PLAN_OPENINGS,
    "# AGENTS.md instructions",
    "<skill>",
    "<task-notification",
    "<teammate-message",
    "Base directory for this skill:",
    "Caveat: The messages below were generated",
    "Operation stopped by hook:",
    "Stop hook feedback:",
    "The user wants to clarify these questions",
    "This session is being continued from a previous conversation",
    "Tool loaded",
)
_INTERRUPT = re.compile(r"\[Request interrupted by user(?: for tool use)?\]")
_EDITOR_PREAMBLE_END = "## My request for Codex:"


def human_words(text: str) -> str:
    if text.lstrip().startswith(_MACHINE_OPENINGS):  # A notification has more machine text after its tag.
        return ""
    text = _INTERRUPT.sub("", without_wrappers(text, _WRAPPER)).strip()
    if text.startswith(_MACHINE_OPENINGS):
        return ""
    if text.startswith(("<command-name>", "<command-message>")):
        return text.partition("<command-args>")[2].partition("</command-args>")[0].strip()
    return text.rpartition(_EDITOR_PREAMBLE_END)[2].strip()


def without_wrappers(text: str, wrapper: re.Pattern[str]) -> str:
    kept = []
    position = 0
    unclosed = set()
    while opening := wrapper.search(text, position):
        closing = f"</{opening[1]}>"
        end = -1 if closing in unclosed else text.find(closing, opening.end())
        if end >= 0:
            kept.append(text[position : opening.start()])
            position = end + len(closing)
        elif opening.start() == 0 or text[opening.start() - 1] == "\n":
            return "".join([*kept, text[position : opening.start()]])
        else:  # The person is talking about the tag.
            unclosed.add(closing)
            kept.append(text[position : opening.end()])
            position = opening.end()
    return "".join([*kept, text[position:]])


# These bound memory while reading. What is stored is cut shorter, after redaction.
_MESSAGE_LIMIT = 8_000_000
_TEXT_LIMIT = 40_000
_OUTPUT_LIMIT = 4_000
_UUID_DIGITS = 32
# A smaller number is in some other unit, and would date the turn to 1970.
_LEAST_MILLISECONDS = 10**11
# Others stand for "never" or "always", and overflow when days are added or taken away.
_YEARS = range(1970, 3000)

_COMMITTING = re.compile(r"\bgit\b[^\n|;&]{0,200}\b(?:commit|cherry-pick|revert|rebase|merge)\b")
_COMMIT_LINE = re.compile(
    r"^\[(?:detached HEAD|[^\s\]]{1,250})(?: \(root-commit\))? ([0-9a-f]{7,64})\] (.*)", re.MULTILINE
)


def unique(identity: str, session: str) -> str:
    """An id as long as a UUID stays the same in forks. A shorter one may recur in other sessions."""
    return identity if len(identity) >= _UUID_DIGITS else f"{session}:{identity}"


class Timeline:
    def __init__(self, fallback_time: datetime) -> None:
        self._events: dict[str, Event] = {}
        self._line = 0
        self._at = fallback_time if fallback_time.year in _YEARS else datetime.now(UTC)
        self.branch = ""
        self.meter = TokenCounter()
        self._held = 0
        self._full_at: dict[bool, int] = {}

    def move_to(self, line: int, timestamp: object) -> None:
        """The time is ISO text or Unix milliseconds. A row without one takes that of the row before."""
        self._line = line
        try:
            if isinstance(timestamp, str):
                at = datetime.fromisoformat(timestamp)
                at = at.astimezone(UTC) if at.tzinfo else at.replace(tzinfo=UTC)
            elif isinstance(timestamp, int | float) and timestamp > _LEAST_MILLISECONDS:
                at = datetime.fromtimestamp(timestamp / 1000, UTC)
            else:
                return
        except (ValueError, OverflowError, OSError):
            return
        if at.year in _YEARS:
            self._at = at

    def human(self, identity: str, text: str, headless: bool = False) -> None:
        """Adds what the person typed, if the text holds any."""
        text, cut = cut_counted(text, _MESSAGE_LIMIT)
        self._add("script" if headless else "human", identity, human_words(text), cut=cut)
        if text.startswith(PLAN_OPENINGS):
            self._add("agent", identity, text.strip(), cut=cut)

    def agent(self, identity: str, text: str) -> None:
        text, cut = cut_counted(text, _MESSAGE_LIMIT)
        self._add("agent", identity, text.strip(), cut=cut)

    def command(self, identity: str, command: str, output: str, failed: bool, sha: str = "") -> None:
        """`sha` is a commit that the agent itself reports; others are read from git's output."""
        found = dict(_COMMIT_LINE.findall(output)) if "git" in command and _COMMITTING.search(command) else {}
        if sha and re.fullmatch(r"[0-9a-f]{7,64}", sha) and not any(sha.startswith(each) for each in found):
            found[sha] = ""
        commits = tuple(Commit(sha=each, message=subject.strip()) for each, subject in found.items())
        self._add("command", identity, command, output, failed, commits)

    def private_command(self, identity: str, command: str, output: str, failed: bool) -> None:
        """One whose output the person kept even from the model."""
        self._add("command", identity, command, output, failed, keep_output=False, withheld=bool(output))

    def commit(self, identity: str, sha: str, subject: str) -> None:
        """One that the agent made itself, and not through a shell."""
        self._add("command", identity, f"Commit {sha} {subject}", commits=(Commit(sha=sha, message=subject),))

    def tool(self, identity: str, call: str, output: str, failed: bool, changed: Iterable[str] = ()) -> None:
        """What a tool read or wrote is in the repository already, so only a failure's output is kept."""
        files = () if failed else tuple(dict.fromkeys(filter(None, changed)))
        self._add("tool", identity, call, output, failed, files=files, keep_output=failed)

    def skill(self, identity: str, place: str = "", command: str = "") -> None:
        """An event of its own, since adding the place to a tool's call would change that event's key."""
        if place or command:
            self._add("tool", identity, load_text(place, command))

    def _add(
        self,
        kind: EventKind,
        identity: str,
        text: str,
        output: str = "",
        failed: bool = False,
        commits: tuple[Commit, ...] = (),
        files: tuple[str, ...] = (),
        *,
        keep_output: bool = True,
        withheld: bool = False,
        cut: int = 0,
    ) -> None:
        if not (text and self._has_room(is_precious=kind == "human" or bool(commits))):
            return
        text, text_cut = cut_counted(text, _TEXT_LIMIT, cut)
        key = fingerprint(kind, identity, text)
        if key not in self._events:
            output, output_cut = cut_counted(output, _OUTPUT_LIMIT) if keep_output else ("", len(output))
            self._held += sys.getsizeof(text) + sys.getsizeof(output)
            self._events[key] = Event(
                key=key,
                kind=kind,
                line=self._line,
                at=self._at,
                text=text,
                output=output,
                failed=failed,
                commits=commits,
                files=files,
                branch=self.branch,
                text_cut=text_cut,
                output_cut=output_cut,
                withheld=withheld,
            )

    def _has_room(self, is_precious: bool) -> bool:
        share = 1.5 if is_precious else 1
        if len(self._events) < source.STEPS * share and self._held < source.TEXT * share:
            return True
        self._full_at.setdefault(is_precious, self._line)
        return False

    def _left_out(self) -> Iterator[str]:
        most = f"{source.STEPS:,} steps or {source.TEXT // source.MB} MB of text"
        for is_precious, line in self._full_at.items():
            kept = "nothing is" if is_precious else "only people's words and commits are"
            yield f"the session has more than {most}. From line {line:,}, {kept} kept"

    def session(self, facts: Session, transcript_bytes: int, skipped_lines: int = 0) -> Session:
        return facts.but(
            # Some come from a file's name, which need not be UTF-8.
            id=printable(facts.id) or next(iter(self._events), ""),
            parents=tuple(map(printable, facts.parents)),
            events=tuple(self._events.values()),
            skipped_lines=facts.skipped_lines + skipped_lines,
            left_out=(*facts.left_out, *self._left_out()),
            tokens=self.meter.tokens(),
            transcript_bytes=transcript_bytes,
        )
