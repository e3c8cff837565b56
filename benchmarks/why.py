"""How often `why` shows the exchange that wrote a line.

    python benchmarks/why.py CLONE TRANSCRIPTS [--lines N] [--seed N] [--digests] [--misses]

CLONE has collected TRANSCRIPTS, which are Claude Code's or Codex's. They hold the text of each edit, which
memorybot does not keep, so they tell which exchange wrote a line. Lines are drawn file first, from those of
30 characters or more that stand once in their file and that an edit added.
"""

import argparse
import json
import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from memorybot.git import Repository
from memorybot.records import Digest
from memorybot.report.why.answer import WhyExchange
from memorybot.report.why.blame import blame_target, find_target
from memorybot.report.why.sessions import LinkedSessions
from memorybot.store import Store, read_store

SHORTEST = 30
PATCHED = re.compile(r"\*\*\* (?:Add|Update) File: (.+)")


def added_by(row: dict) -> Iterator[tuple[str, str]]:
    """Yield each file and line that a transcript's row adds."""
    content = row.get("message", {}).get("content")
    for block in content if isinstance(content, list) else ():
        given = block.get("input") or {}
        for edit in given.get("edits", [given]) if "file_path" in given else ():
            new = edit.get("new_string") or edit.get("content") or ""
            old = set(map(str.strip, edit.get("old_string", "").splitlines()))
            yield from ((given["file_path"], line) for line in set(map(str.strip, new.splitlines())) - old)
    payload, file = row.get("payload", {}), ""
    for line in str(payload.get("input") or payload.get("arguments") or "").replace("\\n", "\n").splitlines():
        if match := PATCHED.search(line):
            file = match[1]
        elif file and line.startswith("+"):
            yield file, line[1:].strip()


def writings(folder: Path) -> dict[str, list[tuple[datetime, str, str]]]:
    """Return, for each line of text, when it was added, to what file, and by which transcript."""
    by_text = defaultdict(list)
    for path in sorted(folder.rglob("*.jsonl")):
        for raw in path.open(errors="replace"):
            try:
                row = json.loads(raw)
                for file, text in added_by(row):
                    by_text[text].append((datetime.fromisoformat(row["timestamp"]), file, path.stem))
            except (ValueError, AttributeError, KeyError):
                continue
    return by_text


def is_right(answer: WhyExchange, edits: list[tuple[datetime, str]], digests: list[Digest]) -> bool:
    family = next(digest.family for digest in digests if digest.session == answer.session_id)
    turns = sorted(
        (turn.at, turn.text) for digest in digests if digest.family == family for turn in digest.turns
    )
    members = [digest.session for digest in digests if digest.family == family]
    times = [at for at, name in edits if any(member in name or name in member for member in members)]
    during = (max((turn for turn in turns if turn[0] <= at), default=(at, "")) for at in times)
    if not (answer.agreed or answer.asked):  # It began before the first turn, or on a plan.
        opened = max((at for at, _ in turns if at < answer.at), default=None)
        return any(at == opened if text else opened is None for at, text in during)
    return any(at >= answer.at and text[:80] == (answer.agreed or answer.asked)[:80] for at, text in during)


def main(options: argparse.Namespace, repository: Repository, store: Store, empty: Store) -> None:
    known, chance = writings(options.transcripts), random.Random(options.seed)
    places = defaultdict(list)
    for file in repository.files("HEAD"):
        path = repository.root / file
        if path.is_file() and not path.is_symlink():
            lines = list(map(str.strip, path.read_text(errors="replace").split("\n")))
            counts = Counter(lines)
            for number, text in enumerate(lines, 1):
                edits = [(at, by) for at, name, by in known.get(text, ()) if f"/{name}".endswith(f"/{file}")]
                if edits and len(text) >= SHORTEST and counts[text] == 1:
                    places[file].append((number, edits))
    digests = store.archive.digests()
    sessions = LinkedSessions(
        repository, *((empty.archive, digests) if options.digests else (store.archive, ()))
    )
    tally: Counter[str] = Counter()
    for file in chance.choices(sorted(places), k=options.lines):
        number, edits = chance.choice(places[file])
        (blamed,) = blame_target(repository, find_target(repository, repository.root, f"{file}:{number}"))
        answers = sessions.behind(blamed, blamed.commit.named_pull)
        right = [is_right(answer, edits, digests) for answer in answers]
        verdict = "none" if not answers else "first" if right[0] else "second" if any(right) else "wrong"
        if blamed.commit.committed < min(edits)[0]:
            verdict = "older than the edit, which moved or retyped it"
        verdict += ", and says that it saw no edit" if verdict == "wrong" and not answers[0].edited else ""
        tally[verdict] += 1
        if options.misses and verdict[:5] not in ("first", "older"):
            made = [(f"{at:%m-%d %H:%M}", name[-8:]) for at, name in edits]
            shown = [(f"{answer.at:%m-%d %H:%M}", answer.session_id[-8:]) for answer in answers]
            print(verdict, f"{file}:{number}", f"{blamed.commit.authored:%m-%d %H:%M}", made[:3], shown)
    print(dict(tally))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("clone", type=Path)
    parser.add_argument("transcripts", type=Path)
    parser.add_argument("--lines", type=int, default=25)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--digests", action="store_true", help="as a teammate, who has only the digests")
    parser.add_argument("--misses", action="store_true", help="list them")
    arguments = parser.parse_args()
    clone = Repository(arguments.clone)
    with read_store(clone.common_dir) as own, read_store(clone.common_dir / "none") as nothing:
        main(arguments, clone, own, nothing)
