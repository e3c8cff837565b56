"""What must hold for any message, and for any reply of a model."""

import re
from datetime import UTC, datetime

from hypothesis import assume, given, settings
from hypothesis import strategies as st

from memorybot.engine.builtin import BuiltinEngine, compare
from memorybot.engine.verify import is_own_quote, verify
from memorybot.records import Dropped, Evidence, Lesson, Origin, Passage, Quote
from memorybot.wording import same_words

quickly = settings(derandomize=True, database=None, deadline=None, max_examples=100)

ORIGIN = Origin(
    id="1", source="", sighting="", agent="codex", speaker="human", at=datetime(2025, 3, 1, tzinfo=UTC)
)
# Among them a misspelling, capitals, a flag and code, which an engine might be tempted to correct.
NOUNS = [
    "tests",
    "migrations",
    "seeds",
    "documantation",
    "DISTINCT",
    "dist/",
    "--force",
    "`make lint`",
    "Zoë",
]

words = st.sampled_from(NOUNS) | st.from_regex(r"[a-z]{2,8}", fullmatch=True)
phrases = st.lists(words, min_size=1, max_size=4).map(" ".join)
orders = st.builds(
    "{} {} {}{}".format,
    st.sampled_from(["always", "never", "Always", "NEVER"]),
    st.sampled_from(["run", "use", "edit", "commit"]),
    phrases,
    st.sampled_from(["", " unless asked", ", never pip", " before pushing", " except in `a. b ?? c`"]),
)


def builtin_rules(message):
    lessons = BuiltinEngine().extract([Evidence(origin=ORIGIN, text=message)])
    return [lesson for lesson in lessons if not lesson.is_candidate]


@quickly
@given(
    said=st.lists(orders, min_size=1, max_size=2),
    lead_in=st.sampled_from(["", "please ", "From now on, ", "- "]),
    ending=st.sampled_from(["\n", ". ", "! "]),
)
def test_a_builtin_rule_has_exactly_the_words_of_its_source(said, lead_in, ending):
    message = lead_in + "".join(order + ending for order in said)
    rules = builtin_rules(message)
    assume(rules)  # Hypothesis fails the test if the engine nearly always abstains.
    assert [rule.text for rule in rules] == [f"{order[0].upper()}{order[1:]}." for order in said]
    assert all([quote.text for quote in rule.quotes] == [message] for rule in rules)


@quickly
@given(said=st.lists(st.sampled_from(NOUNS), min_size=3, max_size=8), data=st.data())
def test_a_models_quote_that_is_not_in_its_source_is_refused(said, data):
    source = Evidence(
        origin=ORIGIN, text="keep " + " ".join(said), context="The agent said: " + " ".join(NOUNS)
    )
    real = source.text.split()
    reordered = st.permutations(real).map(" ".join)
    changed = st.builds(lambda old, new: source.text.replace(old, new, 1), st.sampled_from(real), words)
    shortened = st.sampled_from(real).map(lambda word: re.sub(f" {re.escape(word)} ", " ", source.text))
    extended = words.map(lambda word: f"{source.text} {word}")
    forged = data.draw(reordered | changed | shortened | extended | st.just(source.context))
    assume(forged not in source.text)

    def is_refused(text):
        quotes = (Quote(text=text, origin=ORIGIN, explicit=True),)
        result = verify(Lesson(text="Keep them.", confidence=1, engine="model", quotes=quotes), {"1": source})
        return isinstance(result, Dropped) and result.why == "unverified"

    assert is_refused(forged) and not is_own_quote(forged, source)
    assert not is_refused(source.text) and is_own_quote(source.text, source)


@quickly
@given(first=phrases, second=phrases, sign=st.sampled_from(["Always", "Never"]))
def test_a_before_b_is_never_the_same_rule_as_b_before_a(first, second, sign):
    assume(set(first.split()).isdisjoint(second.split()))
    texts = [f"{sign} run {first} before {second}.", f"{sign} run {second} before {first}."]
    lessons = builtin_rules(texts[0]) + builtin_rules(texts[1])
    assume(len(lessons) == 2)
    written = [Passage(file="AGENTS.md", line=1, heading="", text=text) for text in texts]
    assert not same_words(*texts)
    assert len(BuiltinEngine().consolidate(lessons, [])) == 2
    assert BuiltinEngine().consolidate(lessons[:1], lessons[1:])[0].known is None
    assert [compare(lessons[0], [passage]).relation for passage in written] == ["covered", "new"]
