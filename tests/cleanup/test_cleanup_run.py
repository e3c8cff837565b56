"""Stale references in the weekly run: their places on a branch, and what is remembered of them."""

import json
import re
from datetime import timedelta
from shutil import which

import pytest

from memorybot.cleanup.proposals import PastCleanups, as_proposal, proposals_for
from memorybot.config import Settings
from memorybot.git import Repository
from memorybot.instructions.files import Files
from memorybot.propose.choose import choose
from memorybot.propose.past_decisions import refused_by_team
from memorybot.propose.privacy import unreleased
from memorybot.records import Base
from memorybot.review.stats import count_decisions
from memorybot.run_context import RunContext
from tests.support.cleanup_model import moves
from tests.support.cleanup_proposals import (
    FILES,
    REMOVAL,
    RESOLVE,
    RETIRE,
    SQUASH,
    STALE,
    cleanup,
    corrected,
    lines,
)
from tests.support.memory_pr import RULES, counts, ledger, recorded, runner, sync
from tests.support.placing import BACKEND, DEPLOYING, FRONTEND, PRODUCT
from tests.support.project import drops
from tests.support.proposals import NOW, proposal, put, quote, rule, unbuilt

FOLDERS = ("press", "pump", "tap", "vat")


def break_paths(project, *names, note=""):
    """Each folder's own file names a script, which then moves in a commit of its own."""
    for name in names:
        rules = f"# Rules\n\n- Start with `{name}/old/{name}.py`{note}.\n"
        project.commit({f"{name}/AGENTS.md": rules, f"{name}/old/{name}.py": f"print({name!r})\n"})
        project.git("mv", f"{name}/old/{name}.py", f"{name}/old/{name}_main.py")
        project.commit({})


def kinds(result):
    return [proposal["kind"] for proposal in result["proposals"]]


def test_a_fix_needs_no_session_and_is_remembered(project):
    assert "no agent session has run" in project.cli("run").stdout
    break_paths(project, "press")
    dry = project.run("--dry-run")
    assert project.branches() == []
    (fix,) = project.run()["proposals"]
    assert dry["proposals"] == [fix] and (fix["kind"], fix["file"]) == ("fix", "press/AGENTS.md")
    assert "+- Start with `press/old/press_main.py`." in fix["diff"] and fix["evidence"][0]["quote"]

    project.cli("review", "--reject", fix["id"])
    assert [drop["why"] for drop in project.run()["dropped"]] == ["rejected"] and not project.branches()
    project.cli("review", "--reopen", fix["id"])
    back = project.run()
    assert back["proposals"][0]["id"] == fix["id"] and "Reopened on" in back["proposals"][0]["reason"]
    project.git("merge", "-q", back["branch"])
    assert counts(project) == {"accepted": 1}
    project.git("revert", "--no-edit", "HEAD")
    assert "needed again" in project.run()["proposals"][0]["reason"]


def test_lessons_take_the_places_first(project):
    break_paths(project, *FOLDERS)
    project.say(*RULES)
    shares = {cap: kinds(project.run("--dry-run", "--max-proposals", cap)) for cap in (2, 3, 5, 6)}
    assert {cap: (chosen.count("rule"), chosen.count("fix")) for cap, chosen in shares.items()} == {
        2: (2, 0),
        3: (3, 0),
        5: (3, 2),
        6: (3, 3),
    }


def test_a_line_with_an_address_is_never_copied(project, github):
    break_paths(project, "press", note=", or write to ann@cider.example.org")
    break_paths(project, "pump")
    project.git("push", "-q")
    result = runner(github).run("--publish")
    assert [drop["why"] for drop in result["dropped"]] == ["stale"] and kinds(result) == ["fix"]
    assert "ann@" not in json.dumps([result, ledger(github), github.pulls[0]["body"]])

    github.push("main", {"pump/AGENTS.md": "# Rules\n\n- Start with `make pump`.\n"})
    github.close()
    sync(github)
    assert recorded(github) == {"accepted": 1}


def test_a_line_that_may_not_be_edited_holds_back_no_other(project):
    skill = "# Press\n\nStatus: !`old/status.sh`\n\nRun `old/status.sh` first.\n"
    project.commit({".claude/skills/press/SKILL.md": skill, "old/status.sh": "date\n"})
    project.git("mv", "old", "new")
    project.commit({})
    result = project.run("--dry-run")
    assert "+Run `new/status.sh` first." in result["proposals"][0]["diff"]
    assert [(drop["why"], drop["passage"]["line"]) for drop in result["dropped"]] == [("stale", 3)]


def test_a_removal_that_would_copy_an_address_holds_back_no_other(project):
    rules = (
        "# Rules\n\n- `vat/fill.py`\n- Sweep.\n\n## Ask ann@cider.example.org\n\n- `vat/drain.py`\n- Mop.\n"
    )
    project.commit({"AGENTS.md": rules, "vat/fill.py": "a = 1\n", "vat/drain.py": "b = 2\n", "vat/lid": ""})
    project.git("rm", "-q", "vat/fill.py", "vat/drain.py")
    project.commit({})
    result = project.run("--dry-run")
    assert [proposal["text"] for proposal in result["proposals"]] == ["Remove the mention of `vat/fill.py`"]
    assert "may hold a secret" in result["dropped"][0]["detail"]


def test_a_fix_that_conflicts_is_replaced_and_a_closed_one_stays_away(project, github):
    break_paths(project, "press")
    project.git("push", "-q")
    (first,) = runner(github).run("--publish")["proposals"]
    github.push("main", {"press/AGENTS.md": "# Rules\n\n- Always start with `press/old/press.py`.\n"})
    (second,) = runner(github).run("--publish")["proposals"]
    assert second["id"] == first["id"] and "that this one replaces" in second["reason"]
    github.close()
    assert runner(github).run("--publish")["proposals"] == []
    assert recorded(github) == {"rejected": 1}


def test_a_rejection_follows_its_line_to_another_file_but_not_to_a_copy(project):
    break_paths(project, "press")
    project.cli("review", "--reject", project.run()["proposals"][0]["id"])
    line = "# Rules\n\n- Start with `press/old/press.py`.\n"
    project.commit({"press/CLAUDE.md": line})
    assert [proposal["file"] for proposal in project.run("--dry-run")["proposals"]] == ["press/CLAUDE.md"]
    (project.root / "press/AGENTS.md").unlink()
    (project.root / "press/AGENTS.md").symlink_to("CLAUDE.md")
    project.commit({"press/CLAUDE.md": line.replace("- Start", "- Sweep.\n- Begin")})
    result = project.run()
    assert result["proposals"] == [] and [drop["why"] for drop in result["dropped"]] == ["rejected"]


def test_an_untouched_branch_of_fixes_gives_way_to_lessons(project):
    break_paths(project, "press")
    first = project.run()
    project.say(RULES[0])
    second = project.run()
    assert kinds(second) == ["rule", "fix"] and second["proposals"][1] == first["proposals"][0]
    assert project.branches() == [second["branch"]] != [first["branch"]]
    project.git("merge", "-q", second["branch"])
    assert counts(project) == {"accepted": 2}


def test_cleanup_rests_once_two_pull_requests_have_turned_it_down(project):
    repository, base = Repository(project.root), Base(commit=project.commit(FILES), branch="main")
    lesson = proposal(rule("Count the pips.", heading="Orchard > Commands"))

    def chosen(outcomes, *proposals, days=7, publishes=True):
        past = [
            unbuilt(as_proposal(fix(str(number)), NOW).decided(outcome, NOW)).but(
                branch=str(number), in_ledger=True
            )
            for number, outcome in enumerate(outcomes)
        ]
        now = NOW + timedelta(days=days)
        context = RunContext(
            repository,
            Settings(),
            None,
            None,
            base,
            None,
            [],
            "AGENTS.md",
            now,
            until=None,
            can_learn=True,
            publishes=publishes,
            dry_run=True,
            hides_private=False,
            embedder=None,
        )
        return len(choose(context, [*proposals, REMOVAL, RESOLVE], past)[0])

    twice = ("rejected", "expired")
    assert (chosen(twice), chosen(twice, lesson)) == (0, 2)
    assert chosen(twice, days=91) == chosen(twice, publishes=False) == 2
    assert chosen(["rejected"]) == chosen([*twice, "accepted", "rejected"]) == 2
    assert chosen(["reopened", *twice], as_proposal(fix("0"), NOW)) == 3


def over_budget(project, frontend="", title="Shop", settings=""):
    sections = f"## Frontend\n\n{FRONTEND}{frontend}\n## Backend\n\n{BACKEND}\n## Deployment\n\n{DEPLOYING}"
    rules = f"# {title}\n\n{sections}- Never deploy without asking.\n".replace("\n", "\r\n")
    project.commit({**PRODUCT, "AGENTS.md": rules, ".memorybot.toml": f"token_budget = 50\n{settings}"})


def move_in(result):
    (move,) = (proposal for proposal in result["proposals"] if proposal["kind"] == "move")
    return move


def test_a_rejected_move_gives_way_to_the_next_and_then_to_a_notice(project, model):
    moves(model, ("Frontend", "folder", "web"), ("Backend", "folder", "api"))
    over_budget(project)
    first = move_in(project.run())
    again = project.run()
    assert first["files"][1] == "web/AGENTS.md" and (move_in(again), again["dropped"]) == (first, [])
    project.cli("review", "--reject", first["id"])
    over_budget(project, title="Another heading above it")
    second = project.run()
    project.git("merge", "-q", second["branch"])
    assert (project.root / "api/AGENTS.md").read_bytes() == f"# Backend\n\n{BACKEND}".replace(
        "\n", "\r\n"
    ).encode()
    assert counts(project) == {"accepted": 1, "rejected": 1}

    result = project.run()
    (notice,) = result["dropped"]
    assert result["proposals"] == [] and notice["why"] == "over_budget" and "budget of 50" in notice["text"]
    assert 'shorten AGENTS.md (longest sections, in tokens: "Frontend" ' in notice["detail"]
    assert notice["detail"].endswith("or raise token_budget in .memorybot.toml")
    over_budget(project, settings='check_ignore = ["AGENTS.md"]')
    assert project.run("--dry-run")["dropped"] == []


def test_a_move_that_is_dropped_gives_way_to_the_next(project, model):
    moves(model, ("Frontend", "folder", "web"), ("Backend", "folder", "api"))
    over_budget(project, "- The designs are by ann@cider.example.org.\n")
    result = project.run("--dry-run")
    assert move_in(result)["files"][1] == "api/AGENTS.md"
    assert "ann@" not in json.dumps([result, model.requests])

    over_budget(project)
    project.commit({"web/src/theme.css": "a { color: teal }\n"})
    project.git("mv", "web/src/theme.css", "web/src/look.css")
    project.commit({})
    result = project.run("--dry-run")
    assert kinds(result) == ["fix", "move"] and move_in(result)["files"][1] == "api/AGENTS.md"


def test_without_a_model_or_with_a_failing_one_there_is_only_a_notice(project, model, monkeypatch):
    over_budget(project)
    model.key = "another-key"
    failed = project.run("--dry-run")
    monkeypatch.setenv("MEMORYBOT_MODEL", "builtin")
    for result in (failed, project.run("--dry-run")):
        assert (result["proposals"], [why for why, _ in drops(result)]) == ([], ["over_budget"])
    assert len(failed["warnings"]) == 1


def test_a_move_shows_the_total_against_the_budget(project, model):
    moves(model, ("Frontend", "folder", "web"))
    over_budget(project)
    shown = " ".join(project.cli("run", "--dry-run").stdout.replace("│", "").split())
    assert re.search(r"Always loaded: -\d+ tokens, making \d+ in all, over the budget of 50", shown)


def test_text_that_codex_cuts_off_gets_a_notice_without_a_budget(project):
    settings = {".memorybot.toml": "token_budget = 0", ".codex/config.toml": "project_doc_max_bytes = 10"}
    project.commit({"AGENTS.md": "# Rules\n\n- Be brief.\n", **settings})
    (notice,) = project.run("--dry-run")["dropped"]
    assert "only 10 of the 21 bytes" in notice["text"] and "raise project_doc_max_bytes" in notice["detail"]


def test_a_shallow_clone_says_what_it_misses(project):
    (project.root / ".git/shallow").write_text(project.git("rev-parse", "HEAD") + "\n")
    (warning,) = project.run()["warnings"]
    assert "stale references" in warning and "git fetch --unshallow" in warning


def test_a_search_that_fails_costs_no_lesson(project, tmp_path, monkeypatch):
    break_paths(project, "press")
    project.say(RULES[0])
    failing = tmp_path / "git"
    failing.write_text(f'#!/bin/sh\ncase "$*" in *--is-shallow*) exit 128;; esac\nexec {which("git")} "$@"\n')
    failing.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    result = project.run("--dry-run")
    assert kinds(result) == ["rule"]
    assert any(warning.startswith("The check for stale references failed") for warning in result["warnings"])


def test_a_retired_rule_does_not_return_as_a_lesson(project):
    project.commit(FILES)
    project.say(SQUASH)
    project.git("merge", "-q", put(project, RETIRE).branch)
    result = project.run()
    assert result["proposals"] == [] and drops(result) == [("rejected", SQUASH)]


@pytest.fixture
def history(project):
    """What becomes of a cleanup, after earlier ones that each had their keys and their outcome."""
    base = project.commit(FILES)
    project.commit({"AGENTS.md": FILES["AGENTS.md"] + "- Sweep.\n"})
    repository = Repository(project.root)

    def batches(*past):
        made = [as_proposal(fix(keys), NOW).decided(outcome, NOW) for keys, outcome in past]
        return [unbuilt(offer).but(base=Base(commit=base, branch="main")) for offer in made]

    def fate(new, *past, commit="HEAD"):
        memory = PastCleanups(batches(*past), Files(repository, commit), NOW)
        proposals, dropped = proposals_for([new], memory, NOW)
        return "proposed" if proposals else "".join(drop.why for drop in dropped)

    return batches, fate


def fix(keys, **fields):
    return cleanup("fix", "Correct it", corrected("Layout", STALE), keys=tuple(keys), **fields)


def test_decisions_hold_by_key_however_cleanup_is_grouped(history):
    batches, fate = history
    fates = {
        "rejected": "rejected",
        "edited": "rejected",
        "open": "",
        **dict.fromkeys(("later", "reopened", "expired", "accepted"), "proposed"),
    }
    assert {outcome: fate(fix("bc"), ("ab", outcome)) for outcome in fates} == fates
    assert fate(fix("c"), ("ab", "rejected")) == "proposed"
    assert fate(fix("b"), ("ab", "expired"), ("bc", "expired")) == "rejected"
    assert fate(fix("a"), ("a", "accepted"), commit="HEAD^") == "waiting"

    assert len({as_proposal(fix(keys), NOW).id for keys in ("ab", "ba", "abc")}) == 2
    stats = count_decisions(batches(("a", "later"), ("ab", "accepted")))
    assert (stats.proposed, stats.pending) == (1, 0)
    theirs, ours = batches(("ab", "rejected"), ("bc", "open"))
    assert refused_by_team(ours, [theirs.but(in_ledger=True)]) == ours.live_ids


def test_peoples_words_reopen_cleanup_and_stay_private(history):
    _, fate = history
    old = (quote("skip it"), quote("ignore it"))
    new = tuple(quote.but(origin=quote.origin.but(at=NOW + timedelta(days=1))) for quote in old)
    said = [fate(fix("a", quotes=quotes), ("a", "rejected")) for quotes in (old, new[:1], new)]
    assert said == ["rejected", "rejected", "proposed"]
    assert fate(fix("a", quotes=old), ("a", "accepted")) == "rejected"
    noted = as_proposal(fix("a", quotes=(quote("skip it", kind="note"),)), NOW)
    assert unreleased([noted, as_proposal(fix("b"), NOW)], []) == [noted]
    assert fate(cleanup("merge", "Say it once", lines("Layout", "- Ask ann@cider.example.org."))) == "unsafe"


def test_other_cleanup_stays_rejected_while_it_would_take_out_the_same_lines(project):
    project.commit(FILES)
    files, cut = Files(Repository(project.root), "HEAD"), RESOLVE.edit

    def is_held(earlier_file, edit):
        earlier = RESOLVE.but(edit=cut.but(file=earlier_file)).decided("rejected", NOW)
        memory = PastCleanups([unbuilt(earlier)], files, NOW)
        return not proposals_for([cleanup("resolve", "Under another key", edit)], memory, NOW)[0]

    assert is_held("AGENTS.md", cut) and is_held("CLAUDE.md", cut)
    assert not is_held("AGENTS.md", cut.but(file="press/AGENTS.md")) and not is_held("AGENTS.md", RETIRE.edit)
