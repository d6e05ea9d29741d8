"""A result in a terminal, as text, and in a notebook."""

import io
from html import escape
from itertools import pairwise

from rich import box
from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, Group, JustifyMethod, RenderableType, RenderResult
from rich.table import Table
from rich.text import Text

from sdpcore.result import Result
from sdpcore.views.summary import Section, heading, sections
from sdpcore.views.words import printable

__all__ = ["printable", "render", "to_html", "to_text"]

_VERDICT_STYLES = {"holds": "green", "consistent": "green", "violated": "bold red", "undecided": "yellow"}
_RULE_UNDER_HEADER = box.Box("    \n    \n -- \n    \n    \n    \n    \n    \n", ascii=True)


def render(result: Result) -> RenderableType:
    """For a rich console. Everything is `Text`, so nothing of the user's is read as markup."""
    title, state = heading(result)
    parts: list[RenderableType] = [Text(title, "bold"), Text(state, "" if result.converged else "yellow")]
    for section in sections(result):
        parts += [Text(), _Fitted(section), *(Text(note, "dim") for note in section.notes)]
    for warning in result.warnings:
        parts += [Text(), Text.assemble(("Warning: ", "bold yellow"), printable(warning))]
    return Group(*parts)


def to_text(result: Result, width: int = 80) -> str:
    page = io.StringIO()
    Console(file=page, width=width, color_system=None, force_jupyter=False).print(render(result))
    return "\n".join(line.rstrip() for line in page.getvalue().splitlines())


def to_html(result: Result) -> str:
    title, state = heading(result)
    parts = [f"<p>{_tags('strong', [title])}<br>{_tags('span', [state])}</p>"]
    for header, rows, notes in sections(result):
        body = "".join(f"<tr>{_tags('td', row)}</tr>" for row in rows)
        parts.append(f"<table><thead><tr>{_tags('th', header)}</tr></thead><tbody>{body}</tbody></table>")
        parts.append(_tags("p", notes))
    parts.append(_tags("p", [f"Warning: {printable(warning)}" for warning in result.warnings]))
    # These classes keep a notebook from reading dollar signs as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


class _Fitted:
    """A section that gives each name a line of its own, where a column of names would not fit."""

    def __init__(self, section: Section) -> None:
        self.section = section

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        header, rows, _ = self.section
        widths = [max(map(cell_len, column)) + 2 for column in zip(header, *rows, strict=True)]
        if sum(widths) - 2 <= options.max_width:
            yield _table(header, rows, "left")
            return
        header = [name.replace(".", ".\n") for name in header[1:]]
        starts = [index for index, row in enumerate(rows) if row[0]]
        for start, end in pairwise([*starts, len(rows)]):
            yield Text(("\n" if start else "") + rows[start][0], "bold")
            yield _table(header, [row[1:] for row in rows[start:end]], "right")


def _table(header: list[str], rows: list[list[str]], first: JustifyMethod) -> Table:
    table = Table(box=_RULE_UNDER_HEADER, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, name in enumerate(header):
        # A cell folds, so that no digit is ever cut off.
        table.add_column(Text(name), justify="right" if index else first, overflow="fold")
    for *cells, last in rows:
        table.add_row(*map(Text, cells), Text(last, _VERDICT_STYLES.get(last, "")))
    return table


def _tags(tag: str, texts: list[str]) -> str:
    return "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts)
