"""Turn content into HTML: a whole page, or a fragment for a notebook."""

import json
from collections import Counter
from collections.abc import Collection
from functools import cache
from html import escape
from importlib.resources import files

import jinja2
import numpy as np

from flockcast.report import packing
from flockcast.report.charts import series, theme
from flockcast.report.charts.chart import Chart, plain
from flockcast.report.content import (
    MAX_LISTED,
    MAX_WRITTEN,
    PLURALS,
    Catalogue,
    Column,
    DataTable,
    EntryChart,
    Gallery,
    Page,
    Summary,
)
from flockcast.version import __version__

# What mail servers commonly let through, less room for the note on what did not fit.
MAX_BYTES = 25_000_000 - 2_000
_BLOCK = '<script type="text/plain" id="block-{}-{}-{}">{}</script>\n'
_SCRIPTS = ("data.js", "tables.js", "periods.js", "charts.js", "views.js", "search.js", "start.js")

Json = dict[str, object]


def page_html(page: Page) -> bytes:
    """One file that needs nothing else: styles, data, script and Plotly are all inside."""
    frame = _template("page.html").render(
        page=page,
        version=__version__,
        member_keys=series.MEMBER_KEYS,
        max_rows=MAX_WRITTEN,
        styles=_asset("blocks.css") + _asset("page.css"),
        data=packing.deflated(_page_data(page)),
        script="".join(map(_asset, _SCRIPTS)),
    )
    html = frame.encode("utf-8", "replace")
    # Spliced in as bytes, since decoding, copying and encoding it takes longer than the rest.
    plotly = (files("plotly") / "package_data" / "plotly.min.js").read_bytes()
    packed = packing.packed_blocks(page.catalogues, MAX_BYTES - len(plotly) - len(html))
    late = {
        "uncharted": (f"<p>{escape(line)}</p>" for line in _uncharted(page, packed)),
        "blocks": (_BLOCK.format(*place, block) for place, block in packed.items()),
    }
    for name, parts in late.items():
        html = html.replace(
            f"<!-- {name} -->".encode(), "".join(parts).encode("utf-8", "replace"), 1
        )
    return html.replace(b"<!-- plotly.js -->", plotly, 1)


def fragment_html(summary: Summary) -> str:
    """A summary without scripts, which notebooks may not run, and so without its charts."""
    blocks = [b for b in summary.blocks if not isinstance(b, Chart | EntryChart | Gallery)]
    return _template("fragment.html").render(
        summary=summary, blocks=blocks, styles=_asset("blocks.css")
    )


def _uncharted(page: Page, packed: Collection[packing.Place]) -> list[str]:
    """A sentence for each chart that some entries had no room for."""
    blocks = Counter((place.kind, place.chart) for place in packed)
    return [
        f"This page has room for “{chart.title}” of {held:,} of the {len(each.names):,} "
        f"{PLURALS[kind]} ({each.first})."
        for kind, each in page.catalogues.items()
        for number, chart in enumerate(each.charts)
        if (held := blocks[kind, number] * packing.BLOCK_ROWS) < len(each.names)
    ]


def _page_data(page: Page) -> bytes:
    # The template writes its charts and tables in this same order.
    blocks = [
        *page.summary.blocks,
        *(block for part in page.sections if part for block in part.blocks),
    ]
    tables = [block for block in blocks if isinstance(block, DataTable)]
    # A column that a table and a catalogue share is written once.
    holders: list[DataTable | Catalogue] = [*tables, *page.catalogues.values()]
    columns = list(dict.fromkeys(column for each in holders for column in each.columns))
    data = {
        "columns": [_column_data(column) for column in columns],
        "template": theme.TEMPLATE,
        "dark": theme.DARK,
        "memberLines": series.MEMBER_LINES,
        "blockRows": packing.BLOCK_ROWS,
        "factorDecimals": packing.FACTOR_DECIMALS,
        "charts": [_chart_data(block) for block in blocks if isinstance(block, Chart)],
        "tables": [_table_data(table, columns) for table in tables],
        "catalogues": {
            kind: _catalogue_data(each, columns) for kind, each in page.catalogues.items()
        },
    }
    return json.dumps(data, default=_array, separators=(",", ":"), allow_nan=False).encode()


def _chart_data(chart: Chart) -> Json:
    return {"traces": [plain(trace) for trace in chart.traces], "layout": chart.layout}


def _entry_chart_data(chart: Chart) -> Json:
    """All but the values, which are packed. Each trace has its points' places among the periods."""
    periods = chart.periods
    return {
        "title": chart.title,
        "caption": chart.caption,
        "layout": chart.layout,
        "heading": chart.period_heading,
        "labels": chart.period_labels(periods),
        "x": plain({"x": periods})["x"],
        "traces": [
            trace | {"x": None, "y": None, "places": periods.get_indexer(trace["x"])}
            for trace in chart.traces
        ],
    }


def _table_data(table: DataTable, columns: list[Column]) -> Json:
    return {
        "columns": [columns.index(column) for column in table.columns],
        "length": table.length,
        "foldedAt": table.folded_at,
        "inViews": table.in_views,
    }


def _catalogue_data(catalogue: Catalogue, columns: list[Column]) -> Json:
    return {
        "names": catalogue.names,
        "columns": [columns.index(column) for column in catalogue.columns],
        "charts": [_entry_chart_data(chart) for chart in catalogue.charts],
        "omissions": catalogue.omissions,
    }


def _column_data(column: Column) -> Json:
    beside = {"targets": column.targets, "tones": column.tones, "notes": column.notes}
    return {
        "label": column.label,
        "hint": column.hint,
        "opens": column.opens,
        "cells": column.texts(MAX_LISTED),
        "order": column.numbers(MAX_LISTED) if column.numeric else None,
        **{name: list(texts[:MAX_LISTED]) for name, texts in beside.items() if texts is not None},
    }


def _array(values: np.ndarray | np.generic) -> object:
    """JSON for numpy's types."""
    if values.ndim == 1 and values.dtype.kind == "f":
        pairs = zip(values.tolist(), np.isfinite(values).tolist(), strict=True)
        return [float(f"{x:.7g}") if finite else None for x, finite in pairs]
    return values.tolist()


def _asset(name: str) -> str:
    return (files("flockcast.report") / "templates" / name).read_text("utf-8")


@cache
def _template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_asset),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["kind"] = lambda block: type(block).__name__.lower()
    environment.filters["in_dark"] = lambda colour: theme.DARK.get(colour, colour)
    return environment.get_template(name)
