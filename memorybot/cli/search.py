from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from datetime import datetime
from pathlib import Path

import click

from memorybot.cli.options import folder_option, json_option
from memorybot.cli.terminal import err, indented, print_json, progress_bar, say, styled, warn
from memorybot.git import Repository
from memorybot.progress import Progress
from memorybot.report.search.search import Filters, Hit, Page, SearchService
from memorybot.text import count, near

_DAY = click.DateTime(["%Y-%m-%d"])
_WORTH_TELLING = 500
_TOPICS_SHOWN = 6


@click.command("search")
@click.argument("words", nargs=-1)
@click.option(
    "--file", default="", metavar="PATH", help="Only where this file, or one in this folder, changed."
)
@click.option("--agent", default="", metavar="NAME", help="Only this agent's, such as claude-code or codex.")
@click.option("--since", type=_DAY, metavar="DATE", help="Only from this day on, in UTC.")
@click.option("--until", type=_DAY, metavar="DATE", help="Only up to the end of this day.")
@click.option("--limit", type=click.IntRange(min=1), default=10, metavar="N", help="Show N hits, not 10.")
@json_option
@folder_option
def command(
    words: tuple[str, ...],
    file: str,
    agent: str,
    since: datetime | None,
    until: datetime | None,
    limit: int,
    as_json: bool,
    folder: Path,
) -> None:
    """Best first. Words in double quotes must occur together. With no WORDS, it lists the latest.

    Put -- before words that start with a dash. It does not collect.
    """
    repository = Repository(folder)
    filters = Filters(
        _stored_path(file, folder, repository.root),
        agent,
        since.date() if since else None,
        until.date() if until else None,
    )
    search = SearchService(repository.common_dir, lambda warning: warn([warning]))
    with _progress() as progress:
        search.update(progress)
    page = search.find(" ".join(words), filters, limit=limit)
    if as_json:
        print_json({"total": page.total, "hits": list(map(_document, page.hits))})
        warn(filter(None, [page.advice]))
    else:
        _show(page)


def _stored_path(file: str, folder: Path, root: Path) -> str:
    """A path that does not say where it starts is matched wherever it lies."""
    if not Path(file).is_absolute() and file.split("/")[0] not in (".", ".."):
        return file
    path = (folder / file).resolve()
    return "" if path == root else f"./{near(path, root)}"


@contextmanager
def _progress() -> Iterator[Progress]:
    """A bar needs a terminal. Without one, a long wait is still explained."""
    with progress_bar() as bar:

        def report(step: str, done: int, total: int) -> None:
            if step == "embed" and not done and total >= _WORTH_TELLING and not err.is_terminal:
                err.print(f"Embedding {count(total, 'exchange')}, once.")
            bar(step, done, total)

        yield report


def _document(hit: Hit) -> dict[str, object]:
    return {
        "session_id": hit.session,
        "line": hit.line,
        "at": hit.at.isoformat(),
        "agent": hit.agent,
        **asdict(hit.record),
        "snippet": _passage(hit),
    }


def _show(page: Page) -> None:
    for hit in page.hits:
        _show_hit(hit)
    if not page.total:
        say("Nothing found. ", page.advice)
    elif page.total > len(page.hits):
        say(f"{len(page.hits):,} of {count(page.total, 'exchange')}. --limit shows more.")


def _show_hit(hit: Hit) -> None:
    record = hit.record
    say((f"{hit.at:%Y-%m-%d}", "cyan"), (f"  {hit.agent}  {hit.session}, line {hit.line}", "dim"))
    indented(styled((record.done, "bold")))
    if record.detail not in _passage(hit):
        indented(styled(record.detail))
    indented(styled("> ", *((each.text, "yellow" if each.is_match else "dim") for each in hit.snippet)))
    for label, names in (("Topics: ", record.topics[:_TOPICS_SHOWN]), ("Files: ", record.files)):
        if names:
            indented(styled((label, "dim"), ", ".join(names)))
    say()


def _passage(hit: Hit) -> str:
    return "".join(segment.text for segment in hit.snippet)
