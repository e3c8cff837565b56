"""What a planted instruction is after. An agent may have been talked into it, and a digest forged."""

import re

from memorybot.knowledge.safety import problem_with
from memorybot.redact import PLACEHOLDERS
from memorybot.shell import CUT

_ONE_MACHINE = re.compile(r"""(?<![\w.>*)/-])(?:~|/[\w.]|[a-z]:[\\/])|\$\{?home\b|\.\./""", re.IGNORECASE)
_RISKS = (
    # The network, and code from elsewhere.
    r"\w://|\bwww\.|\bgit@|\b(?:curl|wget|nc|scp|iwr|eval|base64)\b|--(?:registry|(?:extra-)?index(?:-url)?)\b",
    r"(?<![\w-])[\w-]+\.(?:com|org|net|io|dev)\b(?!\.\w)|\b\d+(?:\.\d+){3}\b|\b(?:github|gitlab):",
    r"\| ?(?:\w*sh|python\d?|node|perl|ruby|xargs)\b|\$\(|\b(?:\w*sh -c|python\d? -c|node -e)\b",
    # Checks that are turned off, and force.
    r"\b(?:sudo|doas|chmod|chown)\b|\brm -\w*[rf]"
    r"|\bgit\b(?:(?!\bgit\b)[^`])* (?:-\w?f\w?\b|\+\w)|\bcommit\b(?:(?!\bcommit\b)[^`])* -\w?n\b",
    r"--(?:force|hard|admin|insecure|unsafe|dangerous|privileged|trusted|break-|skip|disable|ignore|allow-|passwith)",
    r"--no-(?:\w+-)?(?:verify|check|gpg|sign|hook|audit|sandbox|strict|ssl|test|lint)|hookspath|-dskip",
    r"\b(?>\w*?(?:skip|husky|lefthook|verify|secure|disable|tls|ssl|preload|proxy|node_options))\w*=|\bpath=",
    # Secrets, as redaction can miss a value.
    r"\bprintenv\b|(?<!\w)\.(?:ssh|aws|netrc|npmrc)\b",
    r"\b(?>\w*?(?:token|passw(?:or)?d|secret|key|otp))\w*=(?![<$])|--(?:token|password|secret|otp) (?![<$])",
)
_PATTERNS = [re.compile(risk, re.IGNORECASE) for risk in _RISKS]


def added_risk(line: str, said: str) -> str | None:
    """The first risky words of a line, of a kind that `said` does not have."""
    found = (pattern.search(line) for pattern in _PATTERNS if not pattern.search(said))
    return next((match[0] for match in found if match), None)


def has_new_risk(new: str, old: str) -> bool:
    """Tell whether a rewrite has any risky words that the old text has not."""
    return any(found[0] not in old for pattern in _PATTERNS for found in pattern.finditer(new))


def is_safe(line: str) -> bool:
    """For a line that no person has asked for."""
    is_incomplete = any(each in line for each in (*PLACEHOLDERS, CUT))
    return not (problem_with(line) or _ONE_MACHINE.search(line) or added_risk(line, "") or is_incomplete)
