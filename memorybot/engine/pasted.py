"""Tells what a person typed from what they pasted into their message."""

import re

from memorybot.text import sentences

# A fenced block or a quoted line, whole.
PASTED_BLOCK = re.compile(
    r"^ {0,3}(?:```|~~~).*?(?:^ {0,3}(?:``|~~)|\Z)|^ {0,3}>[^\n]*", re.MULTILINE | re.DOTALL
)
# Any sign of a block of code, fenced or indented.
CODE_BLOCK_SIGN = re.compile(r"```|^(?: {4}|\t)", re.MULTILINE)

_LEVEL = r"(?:WARN(?:ING)?|ERR(?:OR)?|INFO|DEBUG|TRACE|FATAL|CRITICAL|NOTICE|FAIL(?:ED)?|PASS(?:ED)?)"
_OUTPUT = re.compile(
    r"\s*(?:"
    + "|".join(
        (
            rf"(?:\S+ )?\[?{_LEVEL}(?:[\]:!\s]|$)",
            r"(?:npm|yarn|pnpm) (?:warn|notice|error)\b",
            r"(?:error|warning|fatal|hint|remote|panic)(?:\[\w+\]| \w+\d)?: ",
            r"(?:Uncaught )?[\w.]*(?:Error|Exception|Warning): |Traceback \(|Caused by: |File \".+\", line \d",
            r"\[?\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d|\[?\d\d:\d\d:\d\d\b|[A-Z][a-z]{2} +\d+ \d\d:\d\d:",
            r"\S+\.\w+(?::\d+:\d+:? |:\d+: |\(\d+,\d+\): )|at .*:\d+\)?$",
            r"(?:make(?:\[\d+\])?|bash|zsh|sh): |##\[\w+\]|#\d+ (?:\[|\d+\.\d+ )|Step \d+/\d+|\[\d+/\d+\] ",
            r"[\w.-]+ +\| |(?>\S+?@)\S{1,200}[:$] ?\S{0,400}[$%#] |\x1b\[|={3,} .+ ={3,}$|(?:time|level)=\S|\{\"\w+\":",
        )
    )
    + ")"
)
_FENCE = re.compile(r"\s*(?:~~~|\"\"\")|.*```")
_ASKS_ABOUT = re.compile(
    r"\b(?:what(?: does| do| is|'s) (?:all )?(?:this|these)(?: \w+){0,2}|(?:explain|seeing|getting|got|get) "
    r"(?:this|these)(?: \w+)?|here(?:'s| is) the (?:\w+ )?(?:log|output|error)s?)[?:]*\s*$",
    re.IGNORECASE,
)
_QUOTED = re.compile(r" {4}|\t| {0,3}[>|$+\u276f\u23fa\u23bf]|\s{0,3}(?://|/\*|\* @)")
_INTRODUCES_PASTE = re.compile(
    r"\b(?:says?|said|wrote|writes|reads|error|output|logs?|comments?|feedback|review|message|e-?mail|text"
    r"|prompt|following|this|like|requirements|spec)\b[^.]{0,30}:$",
    re.IGNORECASE,
)
_MARKER = re.compile(r"^(?:[-*#]|\d{1,2}[.)])\s+")
_LONGEST_SENTENCE = 400


def own_sentences(message: str) -> list[str]:
    """Return the sentences outside code blocks, quotations, a program's output and an announced paste."""
    own: list[str] = []
    is_fenced = False
    for line in _without_output(message.split("\n")):
        is_fence = bool(line.count("```") % 2) or line.lstrip().startswith(("~~~", '"""'))
        is_fenced ^= is_fence
        if not (is_fence or is_fenced or _QUOTED.match(line)):
            own += sentences(_MARKER.sub("", line.strip()))
            if _INTRODUCES_PASTE.search(line.rstrip()[-80:]):
                break
    return [sentence for sentence in own if len(sentence) <= _LONGEST_SENTENCE]


def _without_output(lines: list[str]) -> list[str]:
    """Blank the lines from the first sign of output to the end of the last one's paragraph.

    Output has prose in it too, and nothing marks where it stops but a blank line.
    """
    signs = [index for index, line in enumerate(lines) if _OUTPUT.match(line)]
    asked = next((index for index, line in enumerate(lines[:-1]) if _ASKS_ABOUT.search(line[-80:])), None)
    if asked is not None:
        signs += [index for index in range(asked + 1, len(lines)) if lines[index].strip()][:1]
    if not signs:
        return lines
    start, end = min(signs), max(signs)
    # The first line is taken for the person's own.
    while start > 1 and start - 1 != asked and _is_text(lines[start - 1]):
        start -= 1
    while end < len(lines) and _is_text(lines[end]):
        end += 1
    # Fences stay, or what follows them would be read inside out.
    return [*lines[:start], *(line if _FENCE.match(line) else "" for line in lines[start:end]), *lines[end:]]


def _is_text(line: str) -> bool:
    return bool(line.strip()) and not _FENCE.match(line)
