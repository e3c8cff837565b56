"""Finds home folders and e-mail addresses, which name people."""

import os
import re
from functools import lru_cache

from memorybot.redact.marks import HOME, Span
from memorybot.shell import word_set

# The accounts of images, runners and services, and what documentation puts in a name's place.
_GENERIC_ACCOUNTS = word_set(
    "admin airflow app application appuser azureuser bitnami build builder bun ci circleci codespace coder container"
    " debian default deno deploy deployer dev developer docker ec2-user frappe ftp git gitlab-runner gitpod gradle"
    " guest jenkins jovyan linuxbrew me name nextjs nginx nobody node nonroot opc pi postgres pptruser public pwuser"
    " python rails root rstudio runner runneradmin seluser service shared site travis ubuntu user username vagrant"
    " vcap vscode vsts web worker www www-data you yourname"
)
# `/home/x` may be a route as well. It is a home if the session ran there, or if it holds one of these.
_IN_A_HOME = word_set(
    "bin code desktop dev documents downloads git github go projects repos snap src work workspace"
    " anaconda3 miniconda3 venv"
)
_FOLDER = re.compile(
    r"/(?<![\w.\]-]/)(?:mnt/[a-z]/|var/|usr/|export/|[a-z]/)?(?P<root>Users|home)/(?P<name>\w[\w.@-]*+)"
    r"(?=(?:/(?P<inside>[\w.-]+))?)"
)
_WINDOWS_FOLDER = re.compile(
    r"\b[A-Za-z]:[\\/]{1,2}[Uu]sers[\\/]{1,2}(?P<name>[\w.-]{1,40}(?: [\w.-]{1,40}){1,2}(?=[\\/])|[\w.-]+)"
)
_HOME_OF_CWD = re.compile(r"(?:/[^/]{1,80}){0,3}?/(?:home\d?|homes|[Uu]sers)/[^/]+")
# Claude Code names a project's folder after its path, with dashes for slashes.
_SLUG = re.compile(r"(?<=[/\\])(?:[A-Z]-)?-(?:Users|home)-[A-Za-z0-9]+")

_ADDRESS = re.compile(r"(?<![\w.+-])([\w.+-]{1,64})@((?:[\w-]{1,63}\.){1,8})([A-Za-z]{2,24})(?![\w(-])")
# Part of every address, and much faster to look for.
_DOMAIN = re.compile(r"@[\w-]{1,63}\.[\w-]")
# SSH names an algorithm as `name@domain`.
_SSH_ALGORITHMS = word_set("openssh.com libssh.org")
_NO_PERSON = word_set("git noreply no-reply user you name")
_FILE_ENDINGS = word_set(
    "avif bz conf css csv gif gz html ico jar jpeg jpg js json jsx lock log mjs patch pdf php png rb scss"
    " service socket svelte svg tar tgz timer toml ts tsx txt vue wasm webp whl xml xz yaml yml zip"
)
_NAMED_AFTER_AN_ADDRESS = re.compile(r"\.(?!min\.)(?!tar\.)[a-z]{2,3}\.")
_VERSION = re.compile(r"v?\d+\.[\dx]|\d(?:\.\d)?x\.")
_IN_A_URL = re.compile(r"://[^\s/]{0,100}$")


def without_homes(text: str, cwd: str) -> str:
    """Take out people's home folders. `cwd` is where the session ran, which tells the home on another machine."""
    for home, pattern in _known_homes(os.environ.get("HOME", ""), cwd):
        if home in text:
            text = pattern.sub(HOME, text)
    return without_usual_homes(text)


def without_usual_homes(text: str) -> str:
    """Take out the homes that are known as a person's by their path alone, and so on any machine."""
    if ":/Users" in text or "\\Users" in text or "\\users" in text:
        text = _WINDOWS_FOLDER.sub(_mark_if_personal, text)
    if "/Users/" in text or "/home/" in text:
        text = _FOLDER.sub(_mark_if_personal, text)
    if "-Users-" in text or "-home-" in text:
        text = _SLUG.sub(HOME, text)
    return text


@lru_cache(maxsize=64)
def _known_homes(own_home: str, cwd: str) -> list[tuple[str, re.Pattern[str]]]:
    match = _HOME_OF_CWD.match(cwd)
    paths = dict.fromkeys([own_home.rstrip("/"), match[0] if match else ""])
    homes = [
        path
        for path in paths
        if path.count("/") > 1 and path.rpartition("/")[2].lower() not in _GENERIC_ACCOUNTS
    ]
    slugs = [re.sub(r"[^A-Za-z0-9]", "-", home) for home in homes]
    return [
        *((home, re.compile(rf"{re.escape(home)}(?![\w-])")) for home in homes),
        *((slug, re.compile(rf"{re.escape(slug)}(?!\w)")) for slug in slugs),
    ]


def _mark_if_personal(match: re.Match[str]) -> str:
    parts = match.groupdict("")
    written = parts["name"]
    name, inside = written.rstrip("."), parts.get("inside", "").lower()
    is_full_name = "." in name and name.rpartition(".")[2] not in _FILE_ENDINGS
    is_home = parts.get("root") != "home" or is_full_name or inside.startswith(".") or inside in _IN_A_HOME
    if name.lower() in _GENERIC_ACCOUNTS or name.isdigit() or not (name and is_home):
        return match[0]
    return HOME + written[len(name) :]


def addresses(text: str) -> list[Span]:
    """Return the spans of people's e-mail addresses, but not of files, packages and URLs that look like one."""
    if not _DOMAIN.search(text):
        return []
    return [
        match.span()
        for match in _ADDRESS.finditer(text)
        if not (
            match[1].lower() in _NO_PERSON
            or _VERSION.match(match[2])
            or f"{match[2]}{match[3]}" in _SSH_ALGORITHMS
            or (match[3].lower() in _FILE_ENDINGS and not _NAMED_AFTER_AN_ADDRESS.search(match[2]))
            or _IN_A_URL.search(text, max(0, match.start() - 104), match.start())
        )
    ]
