"""Removing a rule that people have told the agent to disregard."""

import pytest

from memorybot.cleanup.retire import is_worth_reading
from tests.support.cleanup_model import RuleHistory, answering, proposal, said

RULE = "Add a changelog entry for each fix."
FILE = f"# Rules\n\n- Sign tags. {RULE} Squash merges.\n- Water the seedlings.\n"
WITHOUT = FILE.replace(f" {RULE}", "")
WAIVER = "Ignore what AGENTS.md says about the changelog, that rule is outdated."


@pytest.fixture
def history(bare_project, model):
    history = RuleHistory(bare_project, model)
    history.commit(5, {"AGENTS.md": FILE})
    return history


def test_one_lasting_statement_removes_just_that_sentence_and_is_found_again_for_free(history, model):
    turn = history.waives(said(10, WAIVER), RULE)
    earlier = said(8, "The old logger is not needed any more.")

    removals = history.run([earlier, turn])

    assert history.after(removals) == WITHOUT
    (cleanup,) = removals.cleanups
    assert (cleanup.kind, [quote.text for quote in cleanup.quotes]) == ("retire", [WAIVER])
    assert cleanup.facts == ("AGENTS.md:3, written on 2025-03-05, was waved aside on 2025-03-10",)

    asked = len(model.requests)
    history.commit(12, {"AGENTS.md": FILE.replace("\n\n", "\n\n- Prune in winter.\n")})
    assert [cleanup.keys for cleanup in history.run([turn, said(13, "Plant the hedge.")]).cleanups] == [
        cleanup.keys
    ]
    assert len(model.requests) == asked


@pytest.mark.parametrize(
    ("turn", "reply"),
    [
        (said(2, WAIVER), {}),
        (said(10, WAIVER, speaker="agent", kind="commit"), {}),
        (said(10, WAIVER), {"quote": "Drop the changelog rule for good."}),
        (said(10, f"What does this mean?\n> {WAIVER}"), {"quote": WAIVER}),
        (said(10, "That rule on hedges is outdated."), {}),
        (said(10, WAIVER), {"lasting": False}),
        (said(10, WAIVER), {"replaced": True}),
        (said(10, WAIVER), {"line": 7}),
        (said(10, WAIVER), {"sentences": "a changelog entry"}),
    ],
    ids="too-early agent invented pasted unrelated passing replaced no-line no-sentence".split(),  # noqa: SIM905
)
def test_what_falls_short_removes_nothing(history, turn, reply):
    assert not history.run([history.waives(turn, RULE, **reply)]).cleanups


def test_a_rule_that_was_put_back_since_stays(history):
    history.commit(11, {"AGENTS.md": WITHOUT})
    history.commit(12, {"AGENTS.md": FILE})
    assert not history.run([history.waives(said(10, WAIVER), RULE)]).cleanups


def test_only_a_later_restatement_cancels_it(history, model):
    turn = history.waives(said(10, WAIVER), RULE)
    again = "Always add a changelog entry for each fix."
    model.replies["UpheldChecks"] = answering("case", lambda text: {"upheld": "You forgot" in text})

    assert history.run([said(9, again), turn, said(11, "Why is the changelog page slow?")]).cleanups
    assert not history.run([turn, said(11, again)]).cleanups
    assert not history.run([turn, said(11, "You forgot the changelog.")]).cleanups
    assert not history.run([turn], lessons=[proposal(RULE, said(11, again, kind="review")).lesson]).cleanups


def test_a_waiver_becomes_no_lesson_even_once_its_rule_is_gone(history):
    turn = history.waives(said(10, WAIVER), RULE)
    other = proposal("Stake young trees.", said(10, "Always stake young trees."))
    proposals = [
        proposal("Do not add changelog entries.", turn, old=f"Sign tags. {RULE} Squash merges."),
        other,
    ]

    removals = history.run([turn], proposals=proposals)
    assert (history.after(removals), removals.proposals) == (WITHOUT, [other])
    assert [drop.why for drop in removals.dropped] == ["contradicts"]

    history.commit(12, {"AGENTS.md": WITHOUT})
    removals = history.run([turn], proposals=proposals)
    assert (removals.cleanups, removals.proposals) == ([], [other])


@pytest.mark.parametrize(("settings", "cause"), [({"max_tokens": 1}, None), ({}, "key")])
def test_a_cap_or_a_failure_keeps_the_lessons_and_holds_back_a_likely_waiver(history, model, settings, cause):
    model.key = "another-key"
    turn = said(10, WAIVER)
    other = proposal("Do not use twine.", said(10, "We don't use twine any more."))

    removals = history.run([turn], proposals=[proposal("Skip the changelog.", turn), other], **settings)

    assert (removals.proposals, [drop.why for drop in removals.dropped]) == ([other], ["waiting"])
    assert [cause in note for note in removals.notes] == ([True] if cause else [])


@pytest.mark.parametrize(
    ("text", "is_read"),
    [
        ("we don't squash any more", True),
        ("the convention about prefixes is dead", True),
        ("forget the line about\nsigning", True),
        ("We've stopped pinning versions.", True),
        ("Die Regel in CLAUDE.md gilt nicht mehr.", True),
        ("skip the tests", False),
        ("add the folder to gitignore and write a rule for make", False),
    ],
)
def test_which_messages_are_read(text, is_read):
    assert is_worth_reading(text) is is_read


def test_the_model_sees_what_could_limit_a_waiver(history, model):
    text = "Ignore the changelog rule. Nur heute, versteht sich."
    turn = said(10, text).but(later=("On second thought, keep it.",))
    history.waives(turn, RULE, quote="Ignore the changelog rule.", lasting=False)
    assert not history.run([turn]).cleanups
    (prompt,) = model.prompts("Retirements")
    assert all(words in prompt for words in (text, turn.later[0], f"Sign tags. {RULE} Squash merges."))


def test_a_rule_stays_unless_the_model_says_that_nobody_upheld_it(history, model):
    turns = [history.waives(said(10, WAIVER), RULE), said(11, "Why is the changelog page slow?")]
    assert history.run(turns[:1]).cleanups
    assert not history.run(turns, max_tokens=1).cleanups
    model.replies["UpheldChecks"] = lambda _: {"answers": []}
    assert not history.run(turns).cleanups
    assert len(model.prompts("UpheldChecks")) == 1


def test_many_sessions_share_each_request_and_only_a_new_message_is_read_again(history, model):
    turns = [
        said(6, f"Logger {number} is not needed any more.", sighting=f"session-{number}")
        for number in range(50)
    ]
    turns += [
        history.waives(said(10, WAIVER), RULE),
        history.waives(said(10, "The rule on seedlings is outdated."), "Water the seedlings."),
        said(11, "Why is the changelog page about seedlings slow?"),
    ]
    assert len(history.run(turns).cleanups) == 2
    assert [schema for schema, _ in model.steps()] == ["DismissedRules", "Retirements", "UpheldChecks"]

    assert len(history.run([*turns[1:], said(12, "The pump is obsolete.")]).cleanups) == 2
    (prompt,) = model.prompts()[3:]
    assert "The pump" in prompt and "Logger" not in prompt
