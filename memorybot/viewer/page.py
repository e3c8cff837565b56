"""What every page needs."""

from flask import current_app, render_template

from memorybot.errors import MemorybotError
from memorybot.text import displayable
from memorybot.viewer.site import Site


class MissingError(MemorybotError):
    pass


def current_site() -> Site:
    site: Site = current_app.extensions["site"]
    site.refresh()
    return site


def page(template: str, /, **values: object) -> str:
    return displayable(render_template(f"{template}.html", **values))
