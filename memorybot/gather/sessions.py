"""What people typed to agents, and the messages of the commits that those sessions made."""

from collections.abc import Iterable, Iterator

from memorybot.gather.commits import is_memory_commit
from memorybot.records import Digest, Evidence, Origin
from memorybot.redact import redact_again
from memorybot.redact.pasted import without_pasted

# A person who takes something back mostly does so at once.
_LATER_TURNS = 2


def session_evidence(digests: Iterable[Digest]) -> list[Evidence]:
    """A teammate's digest may be from a version that removed less, so its words are redacted again."""
    # A script may repeat a headless run for ever, so it is no sighting.
    attended = [digest for digest in digests if digest.kind != "headless"]
    turns = (item for digest in attended for item in _turns(digest))
    return [*turns, *_messages(attended)]


def _turns(digest: Digest) -> Iterator[Evidence]:
    texts = [without_pasted(redact_again(turn.text)) for turn in digest.turns]
    for number, turn in enumerate(digest.turns):
        yield Evidence(
            origin=Origin.in_session(digest, "turn", turn.key, turn.at, turn.line).but(setting=turn.setting),
            text=texts[number],
            context=turn.before,
            earlier=texts[number - 1] if number else "",
            later=tuple(texts[number + 1 : number + 1 + _LATER_TURNS]),
        )


def _messages(digests: list[Digest]) -> Iterator[Evidence]:
    """A message counts once, for the session that first wrote it, whoever amends or copies it later.

    An inferred link gives none: if the guess is wrong, the message and its real session would be two sightings.
    """
    links = [(each, digest) for digest in digests for each in digest.commits if each.basis != "inferred"]
    links.sort(key=lambda pair: (pair[0].at, -len(pair[0].became), pair[1].session))
    writers: dict[str, str] = {}
    for commit, digest in links:
        words = commit.message.partition("(cherry picked from commit")[0].strip()
        is_copy = any(writers.get(name, digest.family) != digest.family for name in (commit.sha, words))
        if not words or is_copy or is_memory_commit(words):
            continue
        for name in (words, *commit.forms):
            writers.setdefault(name, digest.family)
        origin = Origin.in_session(digest, "commit", commit.sha, commit.at)
        yield Evidence(origin=origin, text=redact_again(commit.message))
