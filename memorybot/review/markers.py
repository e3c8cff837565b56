"""The parts of a pull request's body that memorybot reads or changes later.

Each starts a line, and users' text never does.
"""

import base64
import re
import zlib
from collections.abc import Collection

from memorybot.records import BOX_MARK, Batch, End
from memorybot.store.ledger import FORMAT, Proposed, batch_of, proposed
from memorybot.store.times import check_times, times_in

_BOX = re.compile(rf"^ ?[-*+] \[([ xX])\] ({BOX_MARK}([0-9a-f]+) -->)", re.MULTILINE)
_ENTRY = re.compile(rf"{_BOX.pattern}.*\n?(?:  .*\n?|\r?\n)*+", re.MULTILINE)
_STATUS = re.compile(
    r"^<!-- memorybot-status(?::(\w+))? -->(?:(?!<!-- memorybot).)*?^<!-- /memorybot-status -->",
    re.MULTILINE | re.DOTALL,
)
_RECORD = re.compile(r"^<!-- memorybot-record:([\w+/=]+) -->", re.MULTILINE)
_MAX_RECORD = 1_000_000


def box(proposal_id: str, ticked: bool) -> str:
    return f"- [{'x' if ticked else ' '}] {BOX_MARK}{proposal_id} -->"


def boxes(text: str) -> dict[str, bool]:
    """Whether each id is ticked. Any writer can edit the body, so no proposal is taken from it."""
    return {match[3]: match[1] != " " for match in _BOX.finditer(text)}


def with_ticks(text: str, tick: Collection[str], untick: Collection[str]) -> str:
    def changed(match: re.Match[str]) -> str:
        return box(match[3], match[3] in tick) if match[3] in (*tick, *untick) else match[0]

    return _BOX.sub(changed, text)


def without_forgotten_entries(text: str, batch: Batch) -> str:
    """Takes out each forgotten proposal's box with all that is indented below it, and a withdrawn one's hidden copy."""
    forgotten = {each.id for each in batch.proposals if each.is_forgotten}
    text = _ENTRY.sub(lambda match: "" if match[3] in forgotten else match[0], text)
    copy = recorded_batch(text)
    if copy is None or not any(each.id in batch.withdrawn_ids for each in copy.proposals):
        return text
    rest = tuple(each for each in copy.proposals if each.id not in batch.withdrawn_ids)
    return _RECORD.sub(record(copy.but(proposals=rest)) if rest else "", text)


def status_block(status: str, label: str = "") -> str:
    content = f"\n{status.strip()}\n\n" if status.strip() else ""
    return f"<!-- memorybot-status{f':{label}' if label else ''} -->\n{content}<!-- /memorybot-status -->"


def with_status(text: str, status: str, label: str = "") -> str:
    block = status_block(status, label)
    if (found := _STATUS.search(text)) is None:
        return f"{text}\n\n{block}\n" if status.strip() else text
    # A browser saves the body with CRLF, which is no change.
    return text if found[0].split() == block.split() else text[: found.start()] + block + text[found.end() :]


def status_label(text: str) -> str:
    found = _STATUS.search(text)
    return (found and found[1]) or ""


def closed_as(text: str) -> End:
    """memorybot says why in the very request that closes, so that no kill can turn it into a rejection."""
    label = status_label(text)
    return "expired" if label == "expired" else "replaced" if label == "replaced" else "closed"


def record(batch: Batch) -> str:
    """A copy of the ledger's entry, in case the ledger is lost."""
    shown = batch.but(proposals=tuple(each for each in batch.proposals if not each.is_withdrawn))
    packed = base64.b64encode(zlib.compress(proposed(shown).model_dump_json().encode())).decode()
    return f"<!-- memorybot-record:{packed} -->"


def recorded_batch(text: str) -> Batch | None:
    if (found := _RECORD.search(text)) is None:
        return None
    try:
        content = zlib.decompressobj().decompress(base64.b64decode(found[1]), _MAX_RECORD)
        event = Proposed.model_validate_json(content)
        check_times(times_in(event))
    except (zlib.error, ValueError):
        return None
    return batch_of(event) if event.format <= FORMAT else None
