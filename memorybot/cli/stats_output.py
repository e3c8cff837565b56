"""The forms of the scorecard."""

import json
import shutil
import textwrap
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import click
from rich.cells import cell_len, set_cell_size

from memorybot.cli import stats_words as words
from memorybot.cli.tables import csv_lines, table_lines
from memorybot.report.scorecard.card import Scorecard
from memorybot.review.body import prose
from memorybot.text import loggable

_ROWS_SHOWN = 5
_NAME_WIDTH = 16
_MIN_WIDTH = 80
# What names an item of each list, in CSV.
_KEYS = ("name", "reason", "day", "id", "days")


def _as_text(card: Scorecard) -> Iterator[str]:
    width = max(shutil.get_terminal_size((120, 0)).columns, _MIN_WIDTH)
    for name, value in words.headlines(card):
        for index, line in enumerate(
            textwrap.wrap(loggable(value), width - _NAME_WIDTH, break_on_hyphens=False)
        ):
            yield click.style(("" if index else name).ljust(_NAME_WIDTH), bold=True) + line
    # A breakdown of one row would only repeat the total.
    rates = [each for each in words.breakdowns(card) if len(each.rows) > 1]
    for tables in (rates, [words.rejections(card)], [words.rules(card)]):
        yield from _aligned([each for each in tables if each.rows], width)
    if not card.proposed:
        yield "Next: memorybot run"


def _aligned(tables: list[words.TextTable], width: int) -> Iterator[str]:
    """Tables with like columns, one under another."""
    if not tables:
        return
    rows = [row for each in tables for row in (each.header, *each.rows[:_ROWS_SHOWN])]
    lines = (_fitted(line, width) for line in table_lines((), rows))
    for table in tables:
        yield ""
        yield click.style(next(lines), bold=True)
        yield from (next(lines) for _ in table.rows[:_ROWS_SHOWN])
        if (more := len(table.rows) - _ROWS_SHOWN) > 0:
            yield click.style(f"and {more:,} more, with --format markdown", dim=True)
        yield from (click.style(line, dim=True) for line in textwrap.wrap(loggable(table.caption), width))


def _fitted(line: str, width: int) -> str:
    return line if cell_len(line) <= width else f"{set_cell_size(line, width - 3)}..."


def _as_markdown(card: Scorecard) -> Iterator[str]:
    yield from ("## memorybot scorecard", "")
    for name, value in words.headlines(card):
        yield f"- **{name}:** {_inert(value)}" if name else f"  - {_inert(value)}"
    for table in (*words.breakdowns(card), words.rejections(card), words.rules(card), words.tokens(card)):
        if table.rows:
            yield from ("", _row(table.header), "|---" * len(table.header) + "|", *map(_row, table.rows))
            yield from ("", _inert(table.caption)) if table.caption else ()


def _row(cells: Iterable[object]) -> str:
    return "| " + " | ".join(_inert(str(each)).replace("|", "\\|") for each in cells) + " |"


def _inert(text: str) -> str:
    return loggable(prose(text))


def _as_json(card: Scorecard) -> Iterator[str]:
    yield json.dumps(card.model_dump(mode="json"), indent=2)


def _as_csv(card: Scorecard) -> Iterator[str]:
    """The JSON's values, one to a row."""
    rows = []
    for figure, value in card.model_dump(mode="json").items():
        for item in value if isinstance(value, list) else [value]:
            key = next(each for each in _KEYS if each in item) if isinstance(value, list) else None
            name = item.pop(key) if key else None
            rows += [(figure, name, field, leaf) for field, leaf in _leaves(item)]
    return csv_lines(("figure", "name", "field", "value"), rows)


def _leaves(value: Any, path: str = "") -> Iterator[tuple[str, object]]:
    if not isinstance(value, dict):
        yield path, value
        return
    for key, each in value.items():
        yield from _leaves(each, f"{path}.{key}" if path else key)


FORMATS: dict[str, Callable[[Scorecard], Iterator[str]]] = {
    "text": _as_text,
    "json": _as_json,
    "csv": _as_csv,
    "markdown": _as_markdown,
}
