"""Runs every search for stale references. Nearly all ask one thing: was it there when this line was written?"""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from memorybot.check.names import absent_names, name_finding, once_held
from memorybot.check.paths import stale_paths
from memorybot.check.silence import Silence
from memorybot.check.subject import Subject
from memorybot.check.tasks import stale_tasks
from memorybot.check.tools import stale_tools
from memorybot.check.unusable import unusable_references
from memorybot.records import Finding


def stale_references(subject: Subject, ignore: Sequence[str] = ()) -> list[Finding]:
    """Without those that a comment silences, or `ignore`, which is the setting `check_ignore`."""
    if not subject.checked:
        return []
    # Git reads the history while this thread reads the code. The other thread must not call `Repository.blob`,
    # whose one process is not for threads.
    with ThreadPoolExecutor(1) as pool:
        past = pool.submit(lambda: subject.past)
        absent = absent_names(subject)
        past.result()
        held = pool.submit(once_held, absent, subject)
        found = [
            *unusable_references(subject),
            *stale_paths(subject),
            *stale_tasks(subject),
            *stale_tools(subject),
        ]
        found += [name_finding(*name, subject) for name in held.result()]
    found = list(_apart(found))
    silence = Silence(subject.files, ignore)
    heard = (
        finding for finding in found if not silence.covers(finding.file, finding.line, finding.reference)
    )
    return sorted(heard, key=lambda finding: (finding.file, finding.line, finding.column))


def _apart(findings: Iterable[Finding]) -> Iterator[Finding]:
    """Of those about the same words, yield the first."""
    taken: set[tuple[str, int, int]] = set()
    for finding in findings:
        columns = range(finding.column, finding.column + len(finding.reference))
        places = {(finding.file, finding.line, column) for column in columns}
        if taken.isdisjoint(places):
            taken |= places
            yield finding
