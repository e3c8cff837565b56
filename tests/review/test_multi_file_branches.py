"""Proposals that make files, or change several: building, rebasing and judging them."""

from itertools import combinations

import pytest

from memorybot.git import Repository
from memorybot.instructions.fit import cannot_merge, is_outdated, rebased
from memorybot.review.branch import build_commits
from memorybot.review.context import local_base
from memorybot.review.local import offers
from memorybot.review.messages import commit_message, pull_title
from memorybot.review.outcome import judge_local
from memorybot.review.plan import work_tree_warnings
from tests.support.proposals import (
    DOC_FILE,
    FILES,
    MOVING,
    NESTED,
    NOW,
    PLAIN,
    POINTER,
    SHARPER,
    SKILL,
    SKILL_FILE,
    SKILL_TEXT,
    SUMMARY,
    batch_of,
    proposal,
    put,
    rule,
)


@pytest.fixture
def repository(project):
    project.commit(FILES)
    return Repository(project.root)


def test_any_subset_builds_with_one_commit_a_proposal(project, repository):
    batch = batch_of(project, PLAIN, SKILL, MOVING)
    for subset in (chosen for size in (1, 2, 3) for chosen in combinations(batch.proposals, size)):
        chain = build_commits(repository, batch, subset)
        changed = [
            set(project.git("show", "--name-only", "--format=", commit).split()) for commit in chain[1:]
        ]
        assert changed == [{edit.file for edit in change.edits} for change in subset]
    assert project.git("show", f"{chain[-1]}:{SKILL_FILE}") == SKILL_TEXT.strip()


def test_subjects_and_titles_fit_the_kind_and_ping_nobody(project, repository):
    scoped = proposal(rule("Close #12 first.", "packages/@acme/AGENTS.md"))
    batch = batch_of(project, SKILL, SHARPER, scoped, MOVING)
    assert [commit_message(batch, change).split("\n")[0] for change in batch.proposals] == [
        "docs: add the bottle-cider skill",
        "docs: sharpen a rule: **Always** run the tests with `make test`",
        "docs: update the rules in a file",
        "docs: name the variety in each title",
    ]
    assert f"moves 1 line from AGENTS.md to {DOC_FILE}" in commit_message(batch, MOVING)
    assert pull_title(batch, "{summary}") == "update the rules in 2 files and add the bottle-cider skill"


def test_the_diff_is_what_git_would_apply(project, repository):
    project.commit({"AGENTS.md": FILES["AGENTS.md"].strip().replace("\n", "\r\n")})
    batch = batch_of(project, MOVING, SKILL, proposal(rule("Wipe it.", "old shed/AGENTS.md")))
    repository.run(
        "apply", "--index", stdin="".join(offer.diff for offer in offers(repository, batch)).encode()
    )
    assert project.git("diff", "--cached", build_commits(repository, batch, batch.proposals)[-1]) == ""


def test_every_file_is_checked_against_the_work_tree(project, repository):
    project.commit({".gitignore": ".claude/\n"})
    project.write({SKILL_FILE: "My own.\n", DOC_FILE: "A draft.\n"})
    uncommitted, ignored = work_tree_warnings(repository, batch_of(project, SKILL, MOVING))
    assert uncommitted.startswith(DOC_FILE) and ignored.startswith(f"{SKILL_FILE} is git-ignored")


@pytest.mark.parametrize(
    ("change", "put_off"),
    [
        ({"README.md": "Other work\n"}, []),
        ({SKILL_FILE: "Someone else's.\n"}, [SKILL]),
        ({".claude": "A file now\n"}, [SKILL]),
        ({DOC_FILE: "# Theirs\n"}, [MOVING]),
        ({"AGENTS.md": FILES["AGENTS.md"].replace("early", "late")}, [MOVING]),
    ],
)
def test_what_no_longer_fits_a_newer_base_is_put_off(project, repository, change, put_off):
    batch = batch_of(project, PLAIN, NESTED, SKILL, MOVING)
    project.commit(change)
    base = local_base(repository, None)
    assert is_outdated(repository, batch, base, "AGENTS.md") == bool(put_off)
    assert cannot_merge(repository, batch, base.commit) == bool(put_off)
    kept = rebased(repository, batch, base, "AGENTS.md", NOW).live
    assert list(kept) == [change for change in batch.proposals if change not in put_off]


def test_only_a_plain_root_rule_follows_the_root_file(project, repository):
    quotes = tuple(quote.but(origin=quote.origin.but(agent="claude-code")) for quote in PLAIN.lesson.quotes)
    batch = batch_of(project, PLAIN.but(lesson=PLAIN.lesson.but(quotes=quotes)), NESTED, SKILL, MOVING)
    project.git("mv", "AGENTS.md", "CLAUDE.md")
    project.git("mv", "press", "mill")
    project.commit({})
    kept = rebased(repository, batch, local_base(repository, None), "CLAUDE.md", NOW).live
    assert [(change.id, change.edit.file) for change in kept] == [
        (PLAIN.id, "CLAUDE.md"),
        (SKILL.id, SKILL_FILE),
    ]


def merged(project, repository, proposals, *changes):
    """Each one's outcome and wording, once a reviewer has made these replacements on the branch and merged."""
    batch = put(project, *proposals)
    project.git("switch", batch.branch)
    for file, old, new in changes:
        text = (project.root / file).read_text()
        assert old in text
        project.commit({file: text.replace(old, new)})
    project.git("switch", "main")
    project.git("merge", batch.branch)
    return [
        (change.outcome, change.decisions[-1].wording)
        for change in judge_local(repository, batch, NOW).proposals
    ]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("\n", "\r\n", ("accepted", "")),
        ("make fill", "make pour", ("edited", "")),
        ("ready to bottle", "fermented", ("edited", "")),
        (SUMMARY, "From cask to shelf.", ("edited", "From cask to shelf.")),
    ],
)
def test_a_skill_is_judged_by_its_whole_file(project, repository, old, new, expected):
    assert merged(project, repository, [SKILL], (SKILL_FILE, old, new)) == [expected]


def test_a_renamed_skill_is_edited_and_a_strangers_in_its_place_decides_nothing(project, repository):
    batch = put(project, SKILL)
    project.commit({SKILL_FILE: "# Shipping\n\nCall the carrier.\n"})
    assert judge_local(repository, batch, NOW).proposals[0].outcome == "open"
    project.git("rm", SKILL_FILE)
    project.commit({".claude/skills/bottle/SKILL.md": SKILL_TEXT.replace("bottle-cider", "bottle")})
    assert judge_local(repository, batch, NOW).proposals[0].outcome == "edited"


def test_what_made_room_is_nobodys_rewording(project, repository):
    alike = proposal(rule("Graft only in spring.", heading="Orchard > Trees"))
    struck = ("AGENTS.md", "- Graft only in spring.\n", "")
    touched_up = ("AGENTS.md", POINTER, POINTER.replace("read", "first read"))
    assert merged(project, repository, [alike, MOVING], struck, touched_up) == [
        ("rejected", ""),
        ("accepted", ""),
    ]


@pytest.mark.parametrize(
    ("line", "outcome"),
    [
        ("Run the tests with `make test`.", "rejected"),
        ("Run all the tests with `make test`.", "rejected"),
        ("**Always** run all the tests with `make test`.", "edited"),
    ],
)
def test_the_old_line_does_not_pass_for_the_sharper_one(project, repository, line, outcome):
    results = merged(project, repository, [SHARPER, PLAIN], ("AGENTS.md", SHARPER.edit.new, line))
    assert results[0] == (outcome, line if outcome == "edited" else "")


def test_the_reviewers_wording_is_redacted_and_bounded(project, repository):
    line = f"Never sleep in tests; ask ann@orchard.org {'and wait ' * 100}instead."
    ((outcome, wording),) = merged(project, repository, [PLAIN], ("AGENTS.md", PLAIN.edit.new, line))
    assert outcome == "edited" and wording.startswith("Never sleep in tests; ask")
    assert "ann@" not in wording and len(wording) < 320
