"""The pull request's body: users' text stays text, and the whole fits GitHub's limit."""

import random
import re
from datetime import UTC, datetime

import pytest
from markdown_it import MarkdownIt

from memorybot.errors import MemorybotError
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


def test_it_says_first_that_everything_is_rejected_unless_ticked():
    assert pull_body(batch_of(1, lambda: "Plain."), True).startswith(
        "**Everything here is rejected unless you tick it.**"
    )


def test_no_text_comes_alive_or_forges_a_box():
    plain_markup, _ = live_parts(pull_body(batch_of(2, lambda: "Plain."), True))
    for seed in range(300):
        rng = random.Random(seed)
        batch = batch_of(2, lambda rng=rng: "x" + "".join(rng.choices(PIECES, k=rng.randint(1, 8))))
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
