from collections.abc import Iterable
from pathlib import Path

import click

from memorybot.cli.options import folder_option, json_option
from memorybot.cli.terminal import print_json, progress_bar, say, warn
from memorybot.collect.collect import collect
from memorybot.config import load_settings
from memorybot.git import Repository
from memorybot.records import Digest
from memorybot.setup.worker_tasks import clear_failure
from memorybot.store import open_store
from memorybot.store.clone import Clone
from memorybot.team.share import PendingDigests, load_of, obstacle, owes_tombstones, send_tombstones, share
from memorybot.text import count


@click.command("share")
@click.option("--dry-run", is_flag=True, help="Show exactly what would leave, and send nothing.")
@json_option
@folder_option
def command(dry_run: bool, as_json: bool, folder: Path) -> None:
    """It collects first. Sharing must have been turned on with `memorybot install --share`."""
    repository = Repository(folder)
    settings = load_settings(repository.root)
    clone = Clone(repository.common_dir)
    with open_store(repository.common_dir) as store, progress_bar() as progress:
        warn(collect(repository, store, (), progress).warnings)
    problem = obstacle(repository, settings, clone.sharing.read())
    if problem and not dry_run and owes_tombstones(repository):
        send_tombstones(repository)
        warn(["The tombstones that `forget` could not send have been sent."])
    if dry_run:
        load = load_of(repository, settings)
    else:
        load = share(repository)
        clear_failure(clone, "share")
    warn(load.warnings)
    state = clone.sharing.read()
    terms = None if problem else state.terms
    if as_json:
        print_json(
            {
                "digests": [load.digests[name].model_dump(mode="json") for name in load.new],
                "shared": len(load.digests),
                "tombstones": sorted(load.tombstones),
                "remote": terms and terms.remote,
                "ref": terms and f"{terms.prefix}/{state.clone_id}",
                "sealed": settings.share_key is not None,
            }
        )
        return
    for name in load.new if dry_run else ():
        _show(load.digests[name])
    say((_summary(load, dry_run), "bold"))
    if terms:
        say(f"They go {'sealed' if terms.key else 'in plain text'} to {terms.place}/{state.clone_id}.")
    if problem:
        say(problem.cause, " Nothing leaves until you run ", ("memorybot install --share", "cyan"), ".")


def _summary(load: PendingDigests, dry_run: bool) -> str:
    verb = "Dry run: would send" if dry_run else "Sent"
    tombstones = f" {count(len(load.tombstones), 'session')} forgotten." if load.tombstones else ""
    return f"{verb} {count(len(load.new), 'digest')}; {len(load.digests) - len(load.new):,} unchanged.{tombstones}"


def _list(label: str, items: Iterable[str]) -> None:
    if listed := "; ".join(items):
        say((f"{label}: ", "dim"), listed)


def _show(digest: Digest) -> None:
    say((f"{digest.agent} {digest.kind} session {digest.session}", "bold"))
    if digest.person:
        say(("  person: ", "dim"), digest.person, (", a hash of your git address", "dim"))
    for url in digest.pull_requests:
        say(("  pull request: ", "dim"), url)
    for turn in digest.turns:
        say((f"  {turn.at:%Y-%m-%d %H:%M}, line {turn.line}", "dim"))
        if turn.before:
            say(("    agent: ", "dim"), (turn.before, "dim"))
        say(("    you:   ", "cyan"), turn.text.replace("\n", "\n           "))
        _list("    skill", [turn.setting.skill])
        _list("    files", turn.setting.files)
        _list("    then", (part for each in turn.steps for part in (*each.after, each.text)))
    for failure in digest.failures:
        _list(f"  failed ({failure.error} {failure.mark})", [failure.text])
        _list("    worked", [failure.fix])
    _list("  searched", (f"{each.text} -> {each.file}" for each in digest.searches))
    _list("  ran", digest.ran)
    _list("  changed", digest.files)
    for commit in digest.commits:
        say((f"  commit {commit.latest[:10]}: ", "dim"), commit.message.replace("\n", "\n    "))
    say()
