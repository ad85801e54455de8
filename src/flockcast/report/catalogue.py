"""Fit as many series or groups into a page as its size allows, and say what was left out."""

import json
from collections.abc import Callable, Iterable
from itertools import islice

import numpy as np

from flockcast.report.charts.chart import Chart
from flockcast.report.content import Catalogue, Column, Opens

# With Plotly's 5 MB and the tables, a page that has series and one other kind stays under 15 MB.
BYTES = {"series": 6_200_000, "group": 2_000_000, "pair": 2_000_000}
_TEXT_SHARE = 0.7
_PACKED_BYTES = 4 * 4 / 3  # a float32 in base64
_PLURALS = {"series": "series", "group": "groups", "pair": "pairs"}


def catalogue(
    kind: Opens,
    names: Iterable[object],
    columns: list[Column],
    draw: Callable[[int], Chart] | None,
    first: str,
) -> Catalogue:
    """`draw(n)` charts the first n entries, and `first` says which those are: "the largest"."""
    labels = [str(name) for name in names]
    total, budget = len(labels), BYTES[kind]
    cells = [[column.shown(value) for value in column.values] for column in columns]
    sizes = np.cumsum([_embedded_size(entry) for entry in zip(labels, *cells, strict=True)])
    listed = int(np.searchsorted(sizes, _TEXT_SHARE * budget, side="right"))
    chart, charted = None, 0
    if draw and listed:
        points = sum(trace["y"].shape[1] for trace in draw(1).traces)
        charted = min(listed, int((budget - sizes[listed - 1]) / (points * _PACKED_BYTES)))
        chart = draw(charted) if charted else None
    of_all = f"of the {total:,} {_PLURALS[kind]} ({first})"
    omissions = [f"This page lists {listed:,} {of_all}."] if listed < total else []
    if draw and charted < listed:
        omissions.append(f"This page holds charts for {charted:,} {of_all}.")
    described = [
        {
            "label": column.label,
            "numeric": column.numeric,
            "opens": column.opens,
            "cells": list(islice(texts, listed)),
        }
        for column, texts in zip(columns, cells, strict=True)
    ]
    return Catalogue(labels[:listed], described, chart, charted, omissions)


def _embedded_size(entry: tuple[str, ...]) -> int:
    text = json.dumps("".join(entry))
    # In a page, each of these four is written as a six-character escape.
    return len(text) + 3 * len(entry) + 5 * sum(map(text.count, "<>&'"))
