"""Pastes made-up credentials and harmless lines into sessions, collects them, and prints what redaction did.

A row of the secrets file is JSON with a `form` (its name), a `text` with VALUE in it, and either the `secret` itself
or the shape of a `value` to make up, with an optional `length`. The harmless file has a message on each line.
Everything runs in a temporary clone with an empty HOME, so no agent logs, settings or keys are read.
"""

import argparse
import base64
import json
import os
import random
import sqlite3
import string
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Sequence
from contextlib import closing
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

from memorybot.agents import discovery
from memorybot.agents.source import Source
from memorybot.redact.marks import LEFT_OUT, PLACEHOLDERS

WORDS = """
    albatross blueberry butterscotch cinnamon dragonfly dumpling evergreen falcon gingerbread harbour hedgehog juniper
    kangaroo lantern lighthouse mandolin marigold nutmeg octopus pelican porcupine quicksilver raspberry saffron
    snowdrift starling tangerine thunderbird umbrella velvet walrus woodpecker zeppelin
""".split()  # noqa: SIM905
# This many characters of a secret in a row count as a leak.
LEAK_LENGTH = 8


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("secrets", type=Path, help="a JSONL file of forms")
    parser.add_argument("harmless", type=Path, help="lines that must stay as they are")
    parser.add_argument(
        "--corpus", type=Path, help="also count the turns changed in this folder's transcripts"
    )
    parser.add_argument("--seed", type=int, default=0, help="for the made-up values")
    parser.add_argument("--misses", action="store_true", help="list each leak and each change")
    return parser.parse_args()


def made_up(row: dict[str, Any], chance: random.Random) -> str:
    def drawn(alphabet: str, usual: int) -> str:
        return "".join(chance.choices(alphabet, k=row.get("length", usual)))

    def mixed() -> str:
        kinds = (string.ascii_uppercase, string.ascii_lowercase, string.digits, "!#%*")
        characters = [*map(chance.choice, kinds), *drawn(string.ascii_letters + string.digits, 14)[4:]]
        return characters[0] + "".join(chance.sample(characters[1:], len(characters) - 1))

    length = row.get("length", 40)
    shapes = {
        "word": lambda: chance.choice(WORDS),
        "words": lambda: " ".join(chance.sample(WORDS, row.get("length", 4))),
        "mixed": mixed,
        "hex": lambda: drawn("0123456789abcdef", 32),
        "base64": lambda: base64.b64encode(chance.randbytes(length)).decode()[:length],
        "digits": lambda: drawn(string.digits, 6),
        "uuid": lambda: str(uuid.UUID(int=chance.getrandbits(128), version=4)),
    }
    return row.get("secret") or shapes[row["value"]]()


def collected(transcripts: Path, scratch: Path) -> tuple[dict[str, tuple[str, str]], dict[str, str]]:
    """Collect the transcripts, and return each human turn's session and text by its key, and each digest."""
    clone = Path(tempfile.mkdtemp(dir=scratch))
    env = {"PATH": os.environ["PATH"], "HOME": str(scratch), "GIT_CONFIG_NOSYSTEM": "1"}
    subprocess.run(["git", "init", "-q", clone], env=env, check=True)
    command = [sys.executable, "-m", "memorybot", "-C", clone, "collect", transcripts.resolve()]
    subprocess.run(command, env=env, check=True, stdout=subprocess.DEVNULL)
    with closing(sqlite3.connect(clone / ".git/memorybot/store.db")) as store:
        turns = store.execute("SELECT key, session, text FROM events WHERE kind = 'human'")
        by_key = {key: (session, text) for key, session, text in turns}
        return by_key, dict(store.execute("SELECT id, digest FROM sessions"))


def typed_and_collected(messages: Sequence[str], scratch: Path) -> list[tuple[str, str]]:
    """Return what the archive and the digest hold of each message, which has a session of its own."""
    folder = Path(tempfile.mkdtemp(dir=scratch))
    sessions = [str(uuid.uuid4()) for _ in messages]
    for session, message in zip(sessions, messages, strict=True):
        row = {"type": "user", "uuid": session, "sessionId": session, "cwd": "/home/avery/orchard"}
        row |= {"timestamp": "2026-01-01T00:00:00Z", "message": {"role": "user", "content": message}}
        (folder / f"{session}.jsonl").write_text(json.dumps(row) + "\n")
    turns, digests = collected(folder, scratch)
    archived = dict(turns.values())
    if unread := [
        message for session, message in zip(sessions, messages, strict=True) if session not in archived
    ]:
        sys.exit(f"Not read as a person's message, so it would measure nothing: {unread[0]!r}")
    return [(archived[session], json.loads(digests[session])["turns"][0]["text"]) for session in sessions]


def leaks(secret: str, form: str, text: str) -> bool:
    runs = (secret[start : start + LEAK_LENGTH] for start in range(max(1, len(secret) - LEAK_LENGTH + 1)))
    return any(text.count(run) > form.count(run) for run in runs)


def report(title: str, misses: Sequence[str], total: int, listed: bool) -> None:
    print(f"{title}: {len(misses)} of {total} ({len(misses) / max(total, 1):.1%})")
    for miss in misses if listed else ():
        print(f"  {miss}")


def changes(before: str, after: str) -> str:
    old, new = before.split(), after.split()
    edits = [
        f"{' '.join(old[old_start:old_end])[:100]!r} -> {' '.join(new[new_start:new_end])[:60]!r}"
        for kind, old_start, old_end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes()
        if kind != "equal"
    ]
    return "; ".join(edits[:4])


def report_corpus(folder: Path, scratch: Path, listed: bool) -> None:
    turns, digests = collected(folder, scratch)
    sources = map(Source, discovery.transcript_files([folder]))
    sessions = (transcript.read() for source in sources for transcript in discovery.transcripts(source))
    typed = {
        event.key: event.text.replace(f"{session.cwd}/", "")
        for session in sessions
        for event in session.events
        if event.key in turns
    }
    shared = {
        turn["key"]: turn["text"] for digest in digests.values() for turn in json.loads(digest)["turns"]
    }
    archived = {key: text for key, (_, text) in turns.items()}
    for mark in PLACEHOLDERS:
        kept = shared if mark == LEFT_OUT else archived
        changed = [key for key, text in kept.items() if text.count(mark) > typed[key].count(mark)]
        described = [changes(typed[key], kept[key]) if listed else "" for key in changed]
        report(f"Real turns that gained {mark}", described, len(turns), listed)


def main() -> None:
    arguments = parse_arguments()
    rows = [json.loads(line) for line in arguments.secrets.read_text(encoding="utf-8").splitlines() if line]
    harmless = [line for line in arguments.harmless.read_text(encoding="utf-8").splitlines() if line]
    chance = random.Random(arguments.seed)
    secrets = [made_up(row, chance) for row in rows]
    pasted = [row["text"].replace("VALUE", secret) for row, secret in zip(rows, secrets, strict=True)]
    with tempfile.TemporaryDirectory() as scratch:
        kept = typed_and_collected([*pasted, *harmless], Path(scratch))
        for column, place in enumerate(("the store", "digests")):
            leaked = [
                f"{row['form']}: {texts[column]!r}"
                for row, secret, texts in zip(rows, secrets, kept, strict=False)
                if leaks(secret, row["text"].replace(secret, ""), texts[column])
            ]
            report(f"Credentials that reached {place}", leaked, len(rows), arguments.misses)
        pairs = zip(harmless, kept[len(rows) :], strict=True)
        changed = [f"{line!r} -> {texts[1]!r}" for line, texts in pairs if set(texts) != {line.strip()}]
        report("Harmless lines changed", changed, len(harmless), arguments.misses)
        if arguments.corpus:
            report_corpus(arguments.corpus, Path(scratch), arguments.misses)


if __name__ == "__main__":
    main()
