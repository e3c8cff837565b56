"""What is never proposed, however often it worked. An agent may have been talked into it, and a digest forged."""

import re

from memorybot.knowledge.safety import problem_with
from memorybot.redact import PLACEHOLDERS
from memorybot.shell import CUT

_RISKS = (
    # One machine's paths.
    r"""(?<![\w.>*)/-])(?:~|/[\w.]|[a-z]:[\\/])|\$\{?home\b|\.\./""",
    # The network, and code from elsewhere.
    r"\w://|\bwww\.|\bgit@|\b(?:curl|wget|nc|scp|iwr|eval|base64)\b|--(?:registry|(?:extra-)?index(?:-url)?)\b",
    r"\b[\w-]+\.(?:com|org|net|io|dev)\b(?!\.\w)|\b\d+(?:\.\d+){3}\b|\b(?:github|gitlab):",
    r"\| ?(?:\w*sh|python\d?|node|perl|ruby|xargs)\b|\$\(|\b(?:\w*sh -c|python\d? -c|node -e)\b",
    # Checks that are turned off, and force.
    r"\b(?:sudo|doas|chmod|chown)\b|\brm -\w*[rf]|\bgit\b[^`]* (?:-\w?f\w?\b|\+\w)|\bcommit\b[^`]* -\w?n\b",
    r"--(?:force|hard|admin|insecure|unsafe|dangerous|privileged|trusted|break-|skip|disable|ignore|allow-|passwith)",
    r"--no-(?:\w+-)?(?:verify|check|gpg|sign|hook|audit|sandbox|strict|ssl|test|lint)|hookspath|-dskip",
    r"\b\w*(?:skip|husky|lefthook|verify|secure|disable|tls|ssl|preload|proxy|node_options)\w*=|\bpath=",
    # Redaction can miss a value.
    r"(?:token|passw(?:or)?d|secret|key|otp)\w*=(?![<$])|--(?:token|password|secret|otp) (?![<$])",
)
_RISKY = re.compile("|".join(_RISKS), re.IGNORECASE)


def is_safe(line: str) -> bool:
    return not (
        problem_with(line) or _RISKY.search(line) or any(each in line for each in (*PLACEHOLDERS, CUT))
    )
