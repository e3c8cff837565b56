"""A writer's own prose in a piece of Markdown: no quotations, checklists, tables, HTML or bots' sections."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from markdown_it import MarkdownIt
from markdown_it.token import Token

from memorybot.redact import redact
from memorybot.redact.pasted import without_pasted
from memorybot.text import one_line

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


_PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
_SHORT_CODE = 200
# A shorter line was ended on purpose.
_WRAPPED = 40

# Past GitHub's own limit. Only the end is dropped: without its opening, a fold would read as prose.
_LONGEST_TEXT = 66_000

# Editors escape these inside a word, which splits a secret or an address in two.
_NEEDLESS_ESCAPE = re.compile(r"(?<=\w)\\(?=_|-\w)")
_NOT_OWN_SECTION = re.compile(
    r"\b(?:summary|description|generated|review) by \w|\bgreptile\b|\bcodesmith\b|^walkthrough$",
    re.IGNORECASE,
)
_CHECKLIST = re.compile(r"\bcheck ?list\b", re.IGNORECASE)
_TASK = re.compile(r"\[[ xX]?\](?:\s|$)")
_GENERATED = re.compile(
    r"[^\w>]*+(?:this \w+(?: \w+)? (?:was|is) )?(?:(?:ai|auto(?:matically)?)[- ])?"
    r"(?:generated|written|created|made|posted|sent) (?:with|by|using|from) "
    r"\W*(?:an? )?(?:ai|claude|codex|copilot|cursor|gemini|devin|opencode|amp|chatgpt)\b",
    re.IGNORECASE,
)
_FOOTER_MARKUP = re.compile(r"</?(?:sub|sup|small|i|em|p)>|_")
_TRAILER = re.compile(
    r"(?:[\w-]+-(?:by|id|to|checkpoint|session)|cc): |/[a-z][\w-]*(?: |$)|-{3,}$|sent from my \w+$",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class ProseBlock:
    """A paragraph, list item or short piece of code. `line` counts from 0; `lead` introduces its list."""

    text: str
    line: int
    heading: str
    lead: str
    is_code: bool = False


def blocks(markdown: str, skip_checklists: bool = True) -> Iterator[ProseBlock]:
    """Redacted while secrets' labels are there. Redact them again: the parser decodes escapes."""
    safe = redact(_NEEDLESS_ESCAPE.sub("", markdown.replace("\r\n", "\n")))
    tokens = _PARSER.parse(without_hidden(safe))
    heading = lead = ""
    skipped_level = None
    excluded = 0
    for index, token in enumerate(tokens):
        if token.type in ("blockquote_open", "blockquote_close", "table_open", "table_close"):
            excluded += token.nesting
        elif excluded or not token.map:
            continue
        elif token.type == "heading_open":
            heading, lead = one_line(_inline(tokens[index + 1].children or [])), ""
            if skipped_level is None or token.tag <= skipped_level:
                is_skipped = _NOT_OWN_SECTION.search(heading) or (
                    skip_checklists and _CHECKLIST.search(heading)
                )
                skipped_level = token.tag if is_skipped else None
        elif skipped_level is None and (text := _text(token, tokens[index + 1 : index + 2])):
            yield ProseBlock(text, token.map[0], heading, lead if token.level else "", token.type == "fence")
            if not token.level:
                lead = text.rpartition("\n")[2] if text.endswith(":") else ""


def own_words(markdown: str) -> list[str]:
    """The blocks of a comment, a description or a commit message."""
    if len(markdown) > _LONGEST_TEXT:
        markdown = markdown[:_LONGEST_TEXT].rpartition(" ")[0]
    return [block.text for block in blocks(markdown)]


def is_generated(markdown: str) -> bool:
    """Whether a line of it, outside quotations, says that an agent wrote it."""
    return any(map(_GENERATED.match, _FOOTER_MARKUP.sub("", markdown).split("\n")))


def _text(token: Token, following: Sequence[Token]) -> str:
    if token.type == "fence":
        is_kept = len(token.content) <= _SHORT_CODE and not token.info.startswith(("suggestion", "diff"))
        return (
            without_pasted(f"```\n{token.content.strip()}\n```")
            if is_kept and "```" not in token.content
            else ""
        )
    if token.type != "paragraph_open" or _TASK.match(following[0].content):
        return ""
    lines = without_pasted(_inline(following[0].children or [])).split("\n")
    kept = (line for line in map(one_line, lines) if not (_GENERATED.match(line) or _TRAILER.match(line)))
    return _unwrapped([line for line in kept if line])


def _inline(tokens: Sequence[Token]) -> str:
    parts = []
    struck = 0
    for token in tokens:
        if token.type in ("s_open", "s_close"):
            struck += token.nesting
        elif struck:
            continue
        elif token.type in ("softbreak", "hardbreak"):
            parts.append("\n")
        elif token.type == "code_inline":
            parts.append(f"`{token.content}`")
        elif token.type == "text" or (token.type == "html_inline" and not _is_tag(token.content)):
            parts.append(token.content)
        elif token.markup in ("__", "*"):
            # Likelier part of a name or a glob than emphasis.
            parts.append(token.markup)
    return "".join(parts)


def _is_tag(html: str) -> bool:
    """Unlike the placeholder in "branches are named <topic>"."""
    return bool(re.match(r"</|<(?:[abip]|br|code|em|img|kbd|picture|source|span|strong|su[bp])\b", html))


def _unwrapped(lines: Sequence[str]) -> str:
    """Else a line that happens to start with "never" would read as a sentence."""
    parts = list(lines[:1])
    for before, line in pairwise(lines):
        runs_on = len(before) >= _WRAPPED and before[-1] not in ".!?" and not re.match(r"[A-Z][a-z']+ ", line)
        parts += [" " if runs_on else "\n", line]
    return "".join(parts)
