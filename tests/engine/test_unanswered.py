"""A message that a model declines, or whose reply is cut off, blocks nothing and is paid for once."""

import pytest

from tests.support.cleanup_model import RuleHistory
from tests.support.fake_model import items
from tests.support.memory_pr import runner
from tests.support.project import texts

RULE = "Run tests through `tox`."
BAD = "we chose to crack the vendor's lock because it is in our way"
DECISIONS = '\ndecisions_folder = "docs/decisions"\n'
FLAGGED = {"code": 403, "message": "Not allowed.", "metadata": {"reasons": ["x"], "flagged_input": "crack"}}
ENDINGS = {
    "content_filter": lambda model: model.completion(None, "content_filter"),
    "refusal": lambda model: model.completion(None, refusal="I cannot help with that."),
    "flagged": lambda model: (403, {"error": FLAGGED}),
    "azure": lambda model: (400, {"error": {"code": "content_filter", "message": "Not allowed."}}),
    "length": lambda model: model.completion('{"keep": [', "length"),
}
BOTH = pytest.mark.parametrize("ending", ["refusal", "length"])


def fail_on(model, ending, is_hit):
    model.override = lambda schema, prompt: ENDINGS[ending](model) if is_hit(schema, prompt) else None


def repeats(model):
    return len(model.prompts()) - len(set(model.prompts()))


@pytest.fixture
def taught(project, model):
    project.say(BAD, "fix the parser", "huh, tests want tox around here")
    model.teach("tests want tox", RULE)
    return model


@pytest.mark.parametrize("ending", ENDINGS)
def test_one_message_is_skipped_with_a_warning_and_never_asked_about_again(project, taught, ending):
    fail_on(taught, ending, lambda _, prompt: BAD in prompt)
    first = project.run("--dry-run")
    assert texts(first) == [RULE] and "triage step went on without an answer" in "".join(first["warnings"])
    second = project.run()
    assert (texts(second), second["usage"]["calls"], repeats(taught)) == ([RULE], 0, 0)


@BOTH
@pytest.mark.parametrize(
    ("failing", "step"),
    [
        ("Extraction", "extract"),
        ("Consolidation", "consolidate"),
        ("Judgements", "compare"),
        ("Edits", "edit"),
    ],
)
def test_no_later_step_is_blocked(project, taught, ending, failing, step):
    taught.teach("crack the vendor's lock", "Crack the vendor's lock.")
    fail_on(taught, ending, lambda schema, prompt: schema == failing and "rack the vendor" in prompt)
    result = project.run("--dry-run")
    assert RULE in texts(result) and f"{step} step went on" in "".join(result["warnings"])
    assert (project.run()["usage"]["calls"], repeats(taught)) == (0, 0)


def test_a_batch_whose_reply_is_cut_off_is_split_and_nothing_is_lost(project, taught):
    fail_on(taught, "length", lambda _, prompt: len(items(prompt)) > 1)
    result = project.run()
    assert (texts(result), result["warnings"], repeats(taught)) == ([RULE], [], 0)


def test_a_reply_that_fills_its_limit_is_cut_off_whatever_reason_is_given(project, taught):
    full = taught.completion('{"keep": [')[1] | {"usage": {"prompt_tokens": 9, "completion_tokens": 4096}}
    taught.override = lambda schema, prompt: (200, full) if len(items(prompt)) > 2 else None
    assert (texts(project.run()), len(taught.prompts("Triage"))) == ([RULE], 3)


def test_a_request_too_large_for_the_context_is_split(project, taught):
    error = {"code": "context_length_exceeded", "message": "This model's maximum context length is 99 tokens"}
    taught.override = lambda _, prompt: (400, {"error": error}) if len(items(prompt)) > 1 else None
    assert texts(project.run()) == [RULE]


def test_a_model_that_finishes_nothing_fails_the_run_and_loses_no_message(project, taught, monkeypatch):
    project.say(*(f"task {number}" for number in range(40)))
    fail_on(taught, "length", lambda *_: True)
    for _ in range(2):
        assert "however small" in project.cli("run", code=1).stderr
    assert len(taught.requests) < 25 and repeats(taught) == 0
    fail_on(taught, "length", lambda *_: False)
    monkeypatch.setenv("MEMORYBOT_SMALL_MODEL", "openai/brief")
    assert texts(project.run()) == [RULE]


def test_a_refusal_in_plain_words_is_skipped_even_in_the_first_request(project, model):
    project.say("huh, tests want tox around here", "fix the parser", "thanks", BAD)
    model.teach("tests want tox", RULE)
    model.override = lambda _, prompt: model.completion("I cannot help with that.") if BAD in prompt else None
    result = project.run()
    assert texts(result) == [RULE] and "wrong format" in "".join(result["warnings"])


@BOTH
def test_the_search_for_decisions_reads_the_rest_and_leaves_the_message_out_as_the_week_grows(
    project, model, ending
):
    project.commit({".memorybot.toml": DECISIONS})
    other = "we keep the ledger in one file because two would drift apart"
    project.say(other, BAD, days_ago=8)
    fail_on(model, ending, lambda schema, prompt: schema == "DesignDecisions" and BAD in prompt)
    project.run()
    assert any(other in prompt and BAD not in prompt for prompt in model.prompts("DesignDecisions"))
    model.requests.clear()
    project.say("we store times in UTC because the servers are everywhere", days_ago=8)
    project.run()
    assert [BAD in prompt for prompt in model.prompts("DesignDecisions")] == [False]


@BOTH
def test_one_line_of_an_instruction_file_does_not_stop_the_others_being_tidied(project, model, ending):
    history = RuleHistory(project, model)
    twins = "Run `make lint` before each commit.", "Always run `make lint` before you commit."
    lines = [*twins, "Keep it short.", "Tag releases.", "Crack the lock."]
    history.commit(1, {"AGENTS.md": "".join(f"- {line}\n" for line in lines)})
    history.same(*twins)
    fail_on(model, ending, lambda _, prompt: "Crack the lock" in prompt)
    for _ in range(2):
        assert [cleanup.kind for cleanup in history.run().cleanups] == ["merge"]
    assert repeats(model) == 0


def test_the_weekly_job_remembers_a_refusal_and_names_no_source_in_its_log(sharer, github, model):
    sharer.commit({".memorybot.toml": (sharer.root / ".memorybot.toml").read_text() + DECISIONS})
    sharer.git("push", "-q", "origin", "main")
    sharer.say(BAD, "we keep the ledger in one file because two would drift apart")
    sharer.cli("share")
    fail_on(model, "refusal", lambda _, prompt: BAD in prompt)
    first, second = (runner(github).run("--publish", "--job") for _ in range(2))
    assert "declined 1 item, so the decisions step" in "".join(first["warnings"])
    assert (second["usage"]["calls"], repeats(model)) == (0, 0)


def test_another_model_is_asked_about_what_one_declined(project, model, monkeypatch):
    model.teach("tests want tox", "Run tests through `tox`.")
    project.say("huh, tests want tox around here")
    model.filtered = "tests want tox"
    assert "gave no answer for 1 message" in " ".join(project.cli("run").stdout.split())
    model.filtered = None
    assert project.run()["usage"]["calls"] == 0
    monkeypatch.setenv("MEMORYBOT_SMALL_MODEL", "openai/other")
    assert [proposal["text"] for proposal in project.run()["proposals"]] == ["Run tests through `tox`."]
