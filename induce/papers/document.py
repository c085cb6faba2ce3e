"""The parts of the report, and their rendering as one self-contained page."""

import base64
import enum
import io
from collections.abc import Callable, Iterable
from html import escape
from importlib import resources
from typing import Any, NamedTuple

import matplotlib
import pandas as pd
from matplotlib.figure import Figure

from induce.io.plotting import STYLE

IMAGE_FORMATS = ("png", "svg", "pdf")
# Fonts that journals accept, and files that are the same from run to run.
_PRINT_STYLE: dict[Any, Any] = {**STYLE, "pdf.fonttype": 42, "svg.hashsalt": "induce"}
_UNDATED = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}


class Mark(enum.Enum):
    """What a result rests on. The value is the legend's text."""

    REPLICATED = "computed from what the paper states, and in agreement with it"
    CALIBRATED = "computed with settings that were chosen by comparison with the paper"
    RECONSTRUCTED = "computed from a model or design whose details had to be filled in"
    NOT_CHECKABLE = "the data that it needs are not available"
    NOT_REPLICATED = "computed from what the paper states, and at odds with it"

    @staticmethod
    def replicated_if(holds: Any) -> "Mark":
        return Mark.REPLICATED if holds else Mark.NOT_REPLICATED

    def html(self) -> str:
        name = self.name.lower()
        return f'<span class="mark {name}">{name.replace("_", " ")}</span>'


CALIBRATED_AND_RECONSTRUCTED = (Mark.CALIBRATED, Mark.RECONSTRUCTED)


class Heading(NamedTuple):
    text: str
    level: int = 3


class Finding(NamedTuple):
    """One of a paper's claims and what came of it. The summary lists them all."""

    marks: tuple[Mark, ...]
    claim: str
    result: str
    verdict: str = ""
    """The outcome in a word or two, where the marks do not give it."""


class Exhibit(NamedTuple):
    """A table that is saved as `name`.csv. `published` has figures to show beside its own."""

    name: str
    marks: tuple[Mark, ...]
    caption: str
    table: pd.DataFrame
    published: pd.DataFrame | None = None
    style: str = ".3f"
    folded: bool = False


class Picture(NamedTuple):
    name: str
    marks: tuple[Mark, ...]
    caption: str
    images: dict[str, bytes]

    @staticmethod
    def of(
        name: str, marks: tuple[Mark, ...], caption: str, draw: Callable[[], Figure]
    ) -> "Picture":
        images = {}
        with matplotlib.rc_context(_PRINT_STYLE):
            figure = draw()
            for suffix in IMAGE_FORMATS:
                buffer = io.BytesIO()
                figure.savefig(buffer, format=suffix, dpi=300, metadata=_UNDATED[suffix])
                figure.set_layout_engine("none")
                images[suffix] = buffer.getvalue()
        return Picture(name, marks, caption, images)


Block = str | Heading | Finding | Exhibit | Picture


def page(title: str, introduction: str, blocks: list[Block]) -> str:
    """The whole report as HTML, with a key to the marks and a summary of the findings."""
    style = (resources.files(__package__) / "report.css").read_text("utf-8")
    legend = "".join(f"<dt>{mark.html()}</dt><dd>{escape(mark.value)}</dd>" for mark in Mark)
    summary = "".join(
        f'<tr><td><a href="#part{i}">{escape(each.claim)}</a></td>'
        f"<td>{_marks(each.marks)} {escape(each.verdict)}</td></tr>"
        for i, each in enumerate(blocks)
        if isinstance(each, Finding)
    )
    body = "\n".join(f'<div id="part{i}">{_render(each)}</div>' for i, each in enumerate(blocks))
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{escape(title)}</title><style>{style}</style></head><body><main>"
        f"<h1>{escape(title)}</h1><p>{escape(introduction)}</p><dl>{legend}</dl>"
        f'<h2>The claims that were checked</h2><table class="summary">{summary}</table>\n{body}'
        "</main></body></html>\n"
    )


def _render(block: Block) -> str:
    """One block as HTML."""
    if isinstance(block, str):
        return f"<p>{escape(block)}</p>"
    if isinstance(block, Heading):
        return f"<h{block.level}>{escape(block.text)}</h{block.level}>"
    if isinstance(block, Finding):
        claim = f"{_marks(block.marks)} <strong>Claim: {escape(block.claim)}</strong>"
        return f'<p class="finding">{claim}<br>{escape(f"{block.verdict} {block.result}")}</p>'
    suffixes = ("csv",) if isinstance(block, Exhibit) else IMAGE_FORMATS
    links = " ".join(f'<a href="{block.name}.{end}">{block.name}.{end}</a>' for end in suffixes)
    caption = f"{_marks(block.marks)} {escape(block.caption)} {links}"
    if isinstance(block, Picture):
        source = "data:image/svg+xml;base64," + base64.b64encode(block.images["svg"]).decode()
        image = f'<img src="{source}" alt="{escape(block.caption)}">'
        return f"<figure>{image}<figcaption>{caption}</figcaption></figure>"
    if block.folded:
        return f"<details><summary>{caption}</summary>{_table(block)}</details>"
    return f"<figure><figcaption>{caption}</figcaption>{_table(block)}</figure>"


def _marks(marks: Iterable[Mark]) -> str:
    return " ".join(mark.html() for mark in marks)


def _table(exhibit: Exhibit) -> str:
    """An exhibit's table as HTML, with any published value beside each cell."""
    table = exhibit.table
    beside = (pd.DataFrame() if exhibit.published is None else exhibit.published).reindex_like(
        table
    )
    kinds = ["number" if pd.api.types.is_numeric_dtype(each) else "text" for each in table.dtypes]
    head = "".join(
        f'<th class="{kind}">{escape(name.replace("_", " "))}</th>'
        for name, kind in zip(table.columns, kinds, strict=True)
    )
    rows = []
    for own, other in zip(table.to_numpy(object), beside.to_numpy(object), strict=True):
        cells = (
            f'<td class="{kind}">{escape(_as_text(value, exhibit.style))}'
            + ("" if pd.isna(printed) else f'<span class="published">[{printed:g}]</span>')
            + "</td>"
            for value, printed, kind in zip(own, other, kinds, strict=True)
        )
        rows.append(f"<tr>{''.join(cells)}</tr>")
    return f'<div class="scroll"><table><tr>{head}</tr>{"".join(rows)}</table></div>'


def _as_text(value: Any, style: str) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return "undefined" if pd.isna(value) else format(value, f"z{style}").replace("-", "−")
    return str(value).replace("_", " ")
