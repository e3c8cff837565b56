"""What a piece of Markdown holds that is unseen or someone else's, and that a parser would not set apart."""

import re
from collections.abc import Iterator, Sequence

_MARKUP = re.compile(
    # Code comes first, since a tag inside it is only mentioned.
    r"^ {0,3}(?P<fence>`{3,}+(?![^\n]*`)|~{3,}+).*?(?:^ {0,3}(?P=fence)|\Z)|`[^`\n]+`"
    r"|(?P<comment><!--.*?(?:-->|\Z))"
    r"|<(?P<closes>/)?(?P<tag>details|blockquote|table|del|strike)(?:\s[^<>]*)?>"
    # What e-mail programs put above the message that is answered.
    r"|(?P<answered>^(?:On [^\n]{10,200}(?:\n[^\n]{0,100})?wrote:[ \t]*$"
    r"|-{3,}+ ?(?:Original|Forwarded) message|From: [^\n]+\n(?:Sent|Date): ))",
    re.IGNORECASE | re.DOTALL | re.MULTILINE,
)
# Bots fence their part of a description with two comments; the second often says that it is the end.
_BOT_START = re.compile(r"(?!.*(?<![a-z])end(?![a-z])).*(?:generated|summary|start|begin|_comment|_hidden)")
_BOT_END = re.compile(r"/|end(?![a-z])|.{0,60}(?<![^ _:-])(?:end|hidden)$")
_BOT_TO_THE_END = "this is an auto-generated"
_LONGEST_LABEL = 400


def without_hidden(markdown: str) -> str:
    """Every line keeps its number."""
    marks = list(_MARKUP.finditer(markdown))
    parts, position = [], 0
    for start, end in sorted([*_comments(marks, len(markdown)), *_elements(marks, len(markdown))]):
        if end > position:
            parts += [markdown[position:start], "\n" * markdown.count("\n", max(start, position), end)]
            position = end
    return "".join(parts) + markdown[position:]


def _comments(marks: Sequence[re.Match[str]], end: int) -> Iterator[tuple[int, int]]:
    """Each comment, and what a bot wrote between two of them."""
    opened: list[tuple[int, str]] = []
    for match in (each for each in marks if each["comment"]):
        yield match.span()
        label = " ".join(match[0][4:_LONGEST_LABEL].removesuffix("-->").lower().split())
        if opened and _BOT_END.match(label):
            yield opened[0][0], match.end()
            opened = []
        elif _BOT_START.match(label):
            opened.append((match.start(), label))
    yield from ((start, end) for start, label in opened if label.startswith(_BOT_TO_THE_END))


def _elements(marks: Sequence[re.Match[str]], end: int) -> Iterator[tuple[int, int]]:
    """The outermost folds, quotations and the like, and the e-mail that a reply carries along."""
    tag, depth, opened = "", 0, 0
    for match in marks:
        name = (match["tag"] or "").lower()
        if depth and name == tag:
            depth += -1 if match["closes"] else 1
            if not depth:
                yield opened, match.end()
        elif not depth and match["answered"]:
            yield match.start(), end
        elif not depth and name and not match["closes"] and _is_element(name, match):
            tag, depth, opened = name, 1, match.start()
    if depth:
        yield opened, end


def _is_element(name: str, match: re.Match[str]) -> bool:
    """Unlike the placeholder in "run migrate <table>"."""
    return name != "table" or match.string[match.start() - 1 : match.start()] != " "
