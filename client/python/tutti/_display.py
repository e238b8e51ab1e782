"""HTML for notebooks. Everything but `Html` is escaped on its way in."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from datetime import datetime
from html import escape

_COLOURS = {"running": "#198754", "completed": "#198754", "reserved": "#3b82f6", "starting": "#3b82f6"}
_BAD_STATES = ("failed", "timeout", "preempted")


class Html(str):
    """Markup, as opposed to text."""


def text(value: object) -> str:
    if isinstance(value, Html):
        return value
    if isinstance(value, datetime):
        return f"{value.astimezone():%Y-%m-%d %H:%M:%S %Z}"
    # Notebooks typeset whatever lies between dollar signs, unless they are in different elements.
    return "" if value is None else escape(str(value)).replace("$", "<span>$</span>")


def state(word: str) -> Html:
    colour = "#dc3545" if word in _BAD_STATES else _COLOURS.get(word, "inherit")
    return Html(f'<b style="color: {colour}">{escape(word)}</b>')


def paragraph(*pieces: object) -> str:
    return f"<p>{' '.join(text(piece) for piece in pieces if piece)}</p>"


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def row(tag: str, cells: Sequence[object]) -> str:
        return (
            "<tr>"
            + "".join(f'<{tag} style="text-align: left">{text(cell)}</{tag}>' for cell in cells)
            + "</tr>"
        )

    body = "".join(row("td", each) for each in rows)
    return f"<table><thead>{row('th', headings)}</thead><tbody>{body}</tbody></table>"


def bar(start: float, end: float) -> Html:
    """A bar over that part of its width, from 0 to 1."""
    width = max(240 * (end - start), 2)
    return Html(
        '<svg width="240" height="12"><rect width="240" height="12" fill="#8883"/>'
        f'<rect x="{240 * start:.0f}" width="{width:.0f}" height="12" fill="#198754"/></svg>'
    )
