from datetime import UTC, datetime
from pathlib import Path

import click

from memorybot.cli.options import folder_option
from memorybot.cli.show import show_next_steps, show_offer, show_outcomes
from memorybot.cli.terminal import can_prompt, say, warn
from memorybot.git import Repository
from memorybot.pipeline.decisions import read_ledger
from memorybot.pipeline.forget import obey_tombstones
from memorybot.pipeline.review import current_batches, offers, review
from memorybot.records import Batch
from memorybot.review.branch import obstacle
from memorybot.review.choices import Choices, under_review
from memorybot.share.inbox import fetched_tombstones
from memorybot.store import open_store
from memorybot.store.standing import standing

Ids = tuple[str, ...]


@click.command("review")
@click.option("--accept", multiple=True, metavar="ID", help="Keep it on the branch.")
@click.option("--reject", multiple=True, metavar="ID", help="Drop it, and remember the no.")
@click.option("--later", multiple=True, metavar="ID", help="Drop it for now; it returns on the next branch.")
@click.option("--reopen", multiple=True, metavar="ID", help="Undo a rejection.")
@folder_option
def command(accept: Ids, reject: Ids, later: Ids, reopen: Ids, folder: Path) -> None:
    """With --accept, what is neither accepted nor put off is rejected. Without it, the others stay pending.
    With no option it asks about each proposal, or only lists them if there is no terminal.
    You merge the branch yourself."""
    named = [each for ids in (accept, reject, later, reopen) for each in set(ids)]
    if twice := next((each for each in named if named.count(each) > 1), None):
        raise click.UsageError(f"{twice} is given two different decisions.")
    repository = Repository(folder)
    warnings: list[str] = []
    with open_store(repository.common_dir) as store:
        read_ledger(repository, store, warnings)
        warnings += obey_tombstones(repository, store, fetched_tombstones(repository))
    warn(warnings)
    choices = Choices(accept, reject, later, reopen) if named else _list_or_ask(repository)
    if choices is None:
        return
    with open_store(repository.common_dir) as store:
        changed, batch = review(repository, store, choices, datetime.now(UTC))
    show_outcomes(changed)
    say()
    if batch and batch.live:
        show_next_steps(batch, folder)
    elif batch and batch.is_published:
        say(f"Nothing is left, so `memorybot sync` closes {batch.pull_url or batch.branch}")
    elif batch:
        say(f"Nothing is left on {batch.branch}, so it was deleted. --reopen ID undoes a rejection.")
    else:
        say(("Next: ", "bold"), ("memorybot run", "cyan"))


def _list_or_ask(repository: Repository) -> Choices | None:
    # The store is closed again before asking, so that thinking blocks no other command.
    with open_store(repository.common_dir) as store:
        batches = current_batches(repository, store, datetime.now(UTC))
    batch = under_review(batches)
    if batch and can_prompt():
        return _ask(repository, batch)
    if batch:
        for offer in offers(repository, batch, unticked_too=True):
            show_offer(offer)
        say("Nothing was changed. Decide with --accept ID, --reject ID or --later ID.")
    else:
        say("No proposal is waiting for review. `memorybot run` looks for new ones.")
    latest = {each.proposal.id: each.proposal for each in standing(batches)}
    if rejected := [proposal for proposal in latest.values() if proposal.outcome == "rejected"]:
        say("\n--reopen ID undoes a rejection:")
        show_outcomes(rejected)
    return None


def _ask(repository: Repository, batch: Batch) -> Choices:
    if problem := obstacle(repository, batch):
        raise problem
    answers: dict[str, list[str]] = {"a": [], "r": [], "l": []}
    for offer in offers(repository, batch, unticked_too=True):
        show_offer(offer)
        answer = click.prompt(
            "[a]ccept, [r]eject or [l]ater",
            type=click.Choice(list(answers), case_sensitive=False),
            default="a" if offer.proposal.outcome == "chosen" else None,
            show_choices=False,
        )
        answers[answer].append(offer.proposal.id)
        say()
    return Choices(accept=answers["a"], reject=answers["r"], later=answers["l"])
