"""What every request must meet, and what every response forbids."""

import re

from flask import request
from werkzeug import Response

from memorybot.viewer.access import Access

# Any port, so that it works through `ssh -L`.
_LOOPBACK_HOST = re.compile(r"(?:127\.0\.0\.1|localhost|\[::1\])(?::\d{1,5})?", re.IGNORECASE)
_READING = ("GET", "HEAD")
_HEADERS = {
    # Or a forgotten session would live on in the browser's cache.
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; base-uri 'none';"
        " frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-DNS-Prefetch-Control": "off",
}


def check(access: Access) -> Response | None:
    """None lets the request through. No refusal names the repository."""
    # A site can point its own name at 127.0.0.1, and its scripts could then read every page.
    if not _LOOPBACK_HOST.fullmatch(request.headers.get("Host", "")):
        return Response("The viewer answers only at 127.0.0.1 or localhost.\n", 403, mimetype="text/plain")
    # Another site cannot read a reply, but it could time a search.
    is_foreign = request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site")
    if is_foreign and request.headers.get("Sec-Fetch-Dest") != "document":
        return Response("The viewer does not answer other sites' pages.\n", 403, mimetype="text/plain")
    if (answer := access.check()) is not None:
        return answer
    if request.method not in _READING:
        return Response("The viewer is read-only.\n", 405, {"Allow": ", ".join(_READING)}, "text/plain")
    return None


def protect(response: Response) -> Response:
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)
    return response
