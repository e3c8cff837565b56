"""Reads a Slack export: a folder for each channel, with a JSON file for each day. One thread is one sighting."""

import json
import re
from collections.abc import Iterator, Sequence
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import Any
from xml.sax.saxutils import unescape

from memorybot.gather.notes.folder import NoteError, note_text, read_bounded
from memorybot.gather.prose import own_words
from memorybot.records import Evidence, Origin
from memorybot.redact import excerpt, redact
from memorybot.text import cut_middle, fingerprint, one_line

_DAY_FILE = re.compile(r"\d{4}-\d\d-\d\d\.json")
_KEPT = timedelta(days=365)
_USER_LISTS = ("users.json", "org_users.json")
_PRIVATE_LISTS = ("dms.json", "mpims.json", "groups.json")
# As Slack names the folders of direct messages, in case their lists were left out.
_DIRECT = re.compile(r"D(?=.*\d)[A-Z0-9]{8,}|mpdm-.+")
_LARGEST_LIST_MEGABYTES = 100
# Any other subtype is a bot's message or an event, such as someone joining.
_SPOKEN = (None, "thread_broadcast", "file_share")
_NOT_A_MEMBER = ("is_bot", "is_app_user", "is_restricted", "is_ultra_restricted", "is_stranger")
_TIMESTAMP = re.compile(r"\d{9,10}(?:\.\d+)?")
_ID = re.compile(r"[A-Z0-9_]{1,30}", re.IGNORECASE)
_MARKUP = re.compile(r"<([^<>|]+)(?:\|([^<>]*))?>")
_EMOJI = re.compile(r"(?<![\w`:])(?::[a-z+-][\w+-]*:)+(?![\w`])")
_TEXT_LIMIT = 2_000
_REPLIED_TO_LIMIT = 200

_Row = dict[str, Any]


class SlackExport:
    """The last year of the public channels. Only its lists tell a guest or a direct message, so damage stops it."""

    largest_megabytes = 20

    def __init__(self, files: Sequence[Path]) -> None:
        self._users: dict[str, _Row] = {}
        private = set()
        for path in files:
            if path.name in _USER_LISTS:
                self._users |= {str(row.get("id")): row for row in _list_rows(path)}
            elif path.name in _PRIVATE_LISTS:
                private |= {
                    path.parent / str(row.get(key)) for row in _list_rows(path) for key in ("id", "name")
                }
        private |= {path.parent for path in files if _DIRECT.fullmatch(path.parent.name)}
        # A later date is damage, and would pass for the newest word for ever.
        self._latest = datetime.now(UTC) + timedelta(days=1)
        dated = ((path, _day(path)) for path in files if path.parent not in private)
        days = {path: day for path, day in dated if day and day <= self._latest.date()}
        newest = max(days.values(), default=date.max)
        recent = (path for path, day in days.items() if newest - day <= _KEPT)
        self.files = sorted(recent, key=lambda path: (days[path], path), reverse=True)

    def identity(self, path: Path) -> str:
        """Return what tells a file from another with the same content: its channel."""
        return path.parent.name

    def evidence(self, path: Path, data: bytes) -> Iterator[Evidence]:
        channel = redact(path.parent.name)
        openings: dict[str, str] = {}
        for message in filter(self._is_by_member, _rows(data)):
            text = self._plain(message["text"])
            if text.count(" ") < 2 and text.isascii():
                continue
            stamp = str(message["ts"])
            thread = str(message.get("thread_ts") or stamp)
            at = datetime.fromtimestamp(float(stamp), UTC)
            # Not by the channel's name, which can change between two exports.
            origin = Origin(
                id=fingerprint("slack", message["user"], stamp, text),
                source=f"Slack message in #{channel}, {at:%Y-%m-%d %H:%M} UTC",
                sighting=f"note:{fingerprint('slack', thread, length=12)}",
                agent="slack",
                speaker="human",
                at=at,
                kind="note",
                person=f"slack:{message['user']}",
            )
            reply = f", in reply to: {openings[thread]}" if thread in openings else ""
            yield Evidence(origin=origin, text=text, context=f"#{channel}{reply}")
            if thread == stamp:
                openings[thread] = cut_middle(one_line(text), _REPLIED_TO_LIMIT)

    def _is_by_member(self, message: _Row) -> bool:
        user, profile = message.get("user"), message.get("user_profile")
        if not (isinstance(user, str) and _ID.fullmatch(user) and isinstance(message.get("text"), str)):
            return False
        if message.get("subtype") not in _SPOKEN or message.get("bot_id") or user == "USLACKBOT":
            return False
        # Someone from another organisation, in a shared channel, is not in the list of users.
        if self._users and user not in self._users:
            return False
        records = (self._users.get(user, {}), profile if isinstance(profile, dict) else {})
        is_outsider = any(record.get(flag) for record in records for flag in _NOT_A_MEMBER)
        stamp = _TIMESTAMP.fullmatch(str(message.get("ts")))
        return not is_outsider and stamp is not None and float(stamp[0]) <= self._latest.timestamp()

    def _plain(self, mrkdwn: str) -> str:
        text = unescape(_MARKUP.sub(self._spelled_out, mrkdwn))
        # Unlike Markdown's, Slack's fences need no line of their own, and its quotations end with their line.
        text = _EMOJI.sub("", text).partition(">>>")[0].replace("```", "\n```\n")
        text = re.sub(r"(?m)^>.*", "", text)
        text = re.sub(r"(?m)^[ \t]*[\u2022\u25e6]\s+", "- ", text)
        text = re.sub(r"(?<!\S)~([^~\s/][^~\n]*)~(?!\w)", "", text)
        text = re.sub(r"(?<!\S)\*(\w[^*\n]*)\*(?![\w/])", r"\1", text)
        return excerpt("\n".join(own_words(text)), _TEXT_LIMIT)

    def _spelled_out(self, match: re.Match[str]) -> str:
        target, label = match[1], match[2]
        if target.startswith("@"):
            return f"@{label or self._users.get(target[1:], {}).get('name') or 'someone'}"
        if target.startswith("#"):
            return f"#{label or 'channel'}"
        if target.startswith("!"):
            return label or f"@{target[1:].partition('^')[0]}"
        return label or target.removeprefix("mailto:")


def _day(path: Path) -> date | None:
    try:
        return date.fromisoformat(path.stem) if _DAY_FILE.fullmatch(path.name) else None
    except ValueError:
        return None


def _list_rows(path: Path) -> list[_Row]:
    try:
        return _rows(read_bounded(path, _LARGEST_LIST_MEGABYTES))
    except NoteError as error:
        raise NoteError(f"{path.name} cannot be read: {error}") from error


def _rows(data: bytes) -> list[_Row]:
    try:
        rows = json.loads(note_text(data))
    except (ValueError, RecursionError):
        rows = None
    if not isinstance(rows, list):
        raise NoteError("it is not a JSON list, as Slack writes them. Export it again")
    return [row for row in rows if isinstance(row, dict)]
