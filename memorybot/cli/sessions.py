"""`memorybot sessions`: lists the stored or shared sessions, with their commits."""

from datetime import UTC, datetime
from pathlib import Path

import click

from memorybot.cli.options import folder_option, json_option
from memorybot.cli.terminal import print_json, say, warn
from memorybot.config import load_settings
from memorybot.gather.sessions import fetch_team, why_team_is_unreadable
from memorybot.git import Repository
from memorybot.records import Digest
from memorybot.store import read_store
from memorybot.text import count, cut_middle, one_line


@click.command("sessions")
@click.option("--team", is_flag=True, help="List those that the team has shared instead.")
@json_option
@folder_option
def command(team: bool, as_json: bool, folder: Path) -> None:
    """Oldest first. It does not collect."""
    repository = Repository(folder)
    digests = _shared(repository) if team else _stored(repository)
    digests.sort(key=lambda digest: (_began(digest) or datetime.min.replace(tzinfo=UTC), digest.session))
    if as_json:
        print_json([_document(digest) for digest in digests])
        return
    listed = [digest for digest in digests if digest.kind != "subagent" or digest.commits]
    for digest in listed:
        _show(digest)
    if not listed and team:
        say("There is no shared session that can be opened.")
    elif not listed:
        say("No session is stored. Run `memorybot collect`.")


def _stored(repository: Repository) -> list[Digest]:
    with read_store(repository.common_dir) as store:
        return store.archive.digests()


def _shared(repository: Repository) -> list[Digest]:
    settings = load_settings(repository.root)
    if problem := why_team_is_unreadable(repository, settings):
        raise problem
    team = fetch_team(repository, settings)
    warn(team.warnings)
    return team.digests


def _began(digest: Digest) -> datetime | None:
    return min([*(turn.at for turn in digest.turns), *(commit.at for commit in digest.commits)], default=None)


def _document(digest: Digest) -> dict[str, object]:
    began = _began(digest)
    return {
        "session_id": digest.session,
        "agent": digest.agent,
        "kind": digest.kind,
        "began": began and began.isoformat(),
        "turns": len(digest.turns),
        "opening": digest.turns[0].text if digest.turns else None,
        "commits": [
            {
                "sha": commit.latest,
                "subject": commit.message.partition("\n")[0],
                "basis": commit.basis,
                "earlier": commit.forms[:-1],
            }
            for commit in digest.commits
        ],
    }


def _show(digest: Digest) -> None:
    began = _began(digest)
    facts = [f"{began:%Y-%m-%d}"] if began else []
    facts += [digest.agent, count(len(digest.turns), "turn") if digest.turns else digest.kind]
    say((digest.session, "bold"), "  ", (", ".join(facts), "dim"))
    if digest.turns:
        say("  ", cut_middle(one_line(digest.turns[0].text), 100))
    for commit in digest.commits:
        later = f" (now in {commit.latest[:10]})" if commit.became else ""
        guess = " (inferred)" if commit.basis == "inferred" else ""
        subject = commit.message.partition("\n")[0]
        say((f"  {commit.sha[:10]} ", "cyan"), subject, (later, "dim"), (guess, "yellow"))
