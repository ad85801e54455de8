"""Turn content into HTML: a whole page, or a fragment for a notebook."""

import base64
from functools import cache
from importlib.resources import files
from typing import Any

import jinja2
import numpy as np
from jinja2.utils import htmlsafe_json_dumps

from flockcast import __version__
from flockcast.report.charts.chart import Chart
from flockcast.report.charts.theme import TEMPLATE
from flockcast.report.content import MAX_TABLE_ROWS, Catalogue, Gallery, Page, Summary


def page_html(page: Page) -> bytes:
    """One file that needs nothing else: styles, data, script and Plotly are all inside."""
    blocks = [
        *page.summary.blocks,
        *(block for part in page.sections if part for block in part.blocks),
    ]
    # The template numbers its charts in this same order.
    charts = [_chart_data(block) for block in blocks if isinstance(block, Chart)]
    data = {
        "template": TEMPLATE,
        "charts": charts,
        "catalogues": {kind: _catalogue_data(each) for kind, each in page.catalogues.items()},
    }
    html = _template("page.html").render(
        page=page,
        version=__version__,
        max_rows=MAX_TABLE_ROWS,
        styles=_asset("blocks.css") + _asset("page.css"),
        data=htmlsafe_json_dumps(data, default=_array, separators=(",", ":"), allow_nan=False),
        script="".join(_asset(name) for name in ("charts.js", "tables.js", "explorer.js")),
    )
    # Spliced in as bytes, since decoding, copying and encoding it takes longer than the rest.
    plotly = (files("plotly") / "package_data" / "plotly.min.js").read_bytes()
    return html.encode("utf-8", "replace").replace(b"<!-- plotly.js -->", plotly, 1)


def fragment_html(summary: Summary) -> str:
    """A summary without scripts, which notebooks may not run, and so without its charts."""
    blocks = [block for block in summary.blocks if not isinstance(block, Chart | Gallery)]
    return _template("fragment.html").render(
        summary=summary, blocks=blocks, styles=_asset("blocks.css")
    )


def _chart_data(chart: Chart) -> dict[str, Any]:
    return {"traces": chart.traces, "layout": chart.layout}


def _catalogue_data(catalogue: Catalogue) -> dict[str, Any]:
    return vars(catalogue) | {"chart": catalogue.chart and _chart_data(catalogue.chart)}


def _array(values: np.ndarray | np.generic) -> Any:
    """JSON for numpy's types. One-row-a-series arrays are packed, since they are the bulk."""
    if values.ndim == 2:
        packed = base64.b64encode(values.astype("<f4").tobytes())
        return {"packed": packed.decode(), "width": values.shape[1]}
    if values.ndim == 1 and values.dtype.kind == "f":
        return [float(f"{x:.7g}") if np.isfinite(x) else None for x in values.tolist()]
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
    return environment.get_template(name)
