"""The pull request's body: users' text stays text, and the whole fits GitHub's limit."""

import random
import re
from datetime import UTC, datetime

import pytest
from markdown_it import MarkdownIt

from memorybot.errors import MemorybotError
from memorybot.propose.changes import stock_reason
from memorybot.records import Base, Batch, Decision, Edit, Lesson, Origin, Proposal, Quote
from memorybot.review import markers
from memorybot.review.body import pull_body
from memorybot.text import fingerprint

NOW = datetime(2026, 3, 1, tzinfo=UTC)
PIECES = [
    *(
        "@everyone",
        "#1",
        "GH-1",
        "a/b#1",
        "<img src=x>",
        "</details>",
        "![x](y)",
        "[x](y)",
        "www.example.com",
    ),
    *("https://example.com", "&commat;all", ":tada:", "$x$", "*x*", "_x_", "~~x~~", "deadbeef12", "x[^1]"),
    *(
        "`",
        "``",
        "```",
        "~~~",
        "\\",
        "\\`",
        "`code`",
        "\n",
        "\r",
        "\n\n",
        "\u2028",
        " ",
        " ",
        "plain",
        "> ",
        "| ",
    ),
    *(
        "\n- [x] <!-- memorybot:abc123 -->",
        "\n<!-- memorybot-status:expired -->",
        "<!-- memorybot-record:AA -->",
    ),
]


def batch_of(count, text, **origin):
    def proposal(number):
        seen = {"id": "1", "source": "s", "sighting": "s", "agent": text(), "speaker": "human", "at": NOW}
        quote = Quote(text=text(), origin=Origin(**seen | origin), explicit=True)
        return Proposal(
            lesson=Lesson(id=f"{number:08x}", text="x", confidence=1, engine="model", quotes=(quote,) * 3),
            edit=Edit(file="AGENTS.md", heading=text(), old=text(), new=text()),
            reason=text(),
            decisions=(Decision(outcome="open", at=NOW),),
        )

    proposals = tuple(map(proposal, range(count)))
    base = Base(commit="a" * 40, branch="main")
    return Batch(branch="memorybot/2026-03-01-abcd", base=base, created=NOW, proposals=proposals)


def live_parts(text):
    parts = [
        part
        for token in MarkdownIt("gfm-like", {"linkify": False}).parse(text)
        for part in token.children or [token]
    ]
    markup = [
        (part.type, part.content) for part in parts if part.type not in ("fence", "code_inline", "text")
    ]
    return [part for part in markup if "memorybot-record" not in part[1]], " ".join(
        part.content for part in parts if part.type == "text"
    )


def rule_body(*quotes, private_quotes=True, remark="", **edit):
    """The body for one rule, without its hidden copy. Each quote is its text and whether it is explicit."""
    batch = batch_of(1, lambda: "codex")
    (proposal,) = batch.proposals
    said = proposal.lesson.quotes[0]
    lesson = proposal.lesson.but(
        quotes=tuple(said.but(text=text, explicit=explicit) for text, explicit in quotes)
    )
    edit = Edit(**{"file": "AGENTS.md", "heading": "Orchard > Trees", "new": "Prune in winter."} | edit)
    proposal = proposal.but(lesson=lesson, edit=edit, reason=f"{stock_reason(lesson)} {remark}".strip())
    return pull_body(batch.but(proposals=(proposal,)), private_quotes).partition("<!-- memorybot-record")[0]


def test_its_opening_says_what_a_merge_with_no_ticks_does():
    opening = rule_body(("cut back in winter", True)).partition("\n")[0]
    assert (
        "the rest is rejected" in opening and "merge with no ticks at all, you accept everything" in opening
    )


@pytest.mark.parametrize("edit", [{}, {"old": "Prune in May."}, {"template": "# Trees\n"}])
@pytest.mark.parametrize("quote", ["cut back in winter", "Prune in winter."])
def test_a_rule_stands_once_with_its_place(edit, quote):
    text = rule_body((quote, True), **edit)
    assert text.count("Prune in winter.") == 1 and "AGENTS.md" in text.partition("<details>")[0]


def test_the_best_quote_is_in_view_in_place_of_a_stock_reason():
    text = rule_body(("always cut in winter", True), ("not in May", False), remark="Put off on Monday.")
    shown, _, folded = text.partition("<details>")
    assert "always cut in winter" in shown and "always cut in winter" not in folded
    assert "not in May" in folded and "not in May" not in shown
    assert "**Why:** Put off on Monday." in shown and "standing rule" not in text


def test_the_stock_reason_stays_where_no_quote_may_be_shown():
    text = rule_body(("always cut in winter", True), private_quotes=False)
    assert "Stated as a standing rule" in text and "always cut" not in text


def as_additions(batch):
    added = (proposal.but(edit=proposal.edit.but(old="")) for proposal in batch.proposals)
    return batch.but(proposals=tuple(added))


@pytest.mark.parametrize("shape", [lambda batch: batch, as_additions], ids=["rewrites", "additions"])
def test_no_text_comes_alive_or_forges_a_box(shape):
    plain_markup, _ = live_parts(pull_body(shape(batch_of(2, lambda: "Plain.")), True))
    for seed in range(300):
        rng = random.Random(seed)
        batch = shape(batch_of(2, lambda rng=rng: "x" + "".join(rng.choices(PIECES, k=rng.randint(1, 8)))))
        text = pull_body(batch, True)
        markup, words = live_parts(text)
        assert markup == plain_markup, seed
        assert not re.search(r"[@#<$]|GH-|www\.|://|:tada:|deadbeef|\[\^", words), seed
        assert (
            markers.boxes(text) == {"00000000": False, "00000001": False}
            and text.count("<!-- memorybot:") == 2
        )
        assert markers.closed_as(text) == "closed"
        assert [copy.edit for copy in markers.recorded_batch(text).proposals] == [
            proposed.edit for proposed in batch.proposals
        ]


@pytest.mark.parametrize("count", [5, 25, 50, 400])
def test_it_fits_and_keeps_every_box(count):
    numbers = iter(range(10**6))
    text = pull_body(batch_of(count, lambda: "\u00e9" * 200 + fingerprint(next(numbers), length=64)), True)
    assert len(text.encode()) < 65_536 and len(markers.boxes(text)) == count


def test_too_many_even_for_their_boxes_is_explained():
    with pytest.raises(MemorybotError, match="max_proposals"):
        pull_body(batch_of(2_000, lambda: "Plain."), True)


@pytest.mark.parametrize(
    ("origin", "is_shown"),
    [
        ({"kind": "turn"}, False),
        ({"kind": "note"}, False),
        ({"kind": "review", "pull": 7, "private": False}, True),
    ],
)
def test_a_public_body_quotes_only_what_is_public_already(origin, is_shown):
    batch = batch_of(1, lambda: "Plain.", **origin)
    (proposal,) = batch.proposals
    quote = proposal.lesson.quotes[0].but(text="whispered")
    batch = batch.but(proposals=(proposal.but(lesson=proposal.lesson.but(quotes=(quote,))),))
    text = pull_body(batch, private_quotes=False)
    assert ("whispered" in text) == is_shown and "whispered" not in markers.recorded_batch(
        text
    ).model_dump_json()


def test_a_pull_request_that_takes_a_rule_back_shows_it():
    batch = as_additions(batch_of(1, lambda: "Prune in winter."))
    assert "+ Prune in winter." in pull_body(batch.but(undoes=batch.branch), True, undone=1)
