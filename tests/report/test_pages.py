"""What the pages say, read from their files."""

import base64
import html
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import flockcast as fc
from flockcast.report import catalogue, write_assignments, write_page

VERBS = ["backtest", "group", "represent", "forecast", "leadlag"]


def walks(n, periods=40):
    return 50 + np.random.default_rng(1).normal(size=(n, periods)).cumsum(axis=1)


def dated(values, **calendar):
    return pd.DataFrame(values.T, pd.date_range("2024-03-29", periods=values.shape[1], **calendar))


def ragged():
    values = walks(8)
    values[0], values[1], values[2, :-2], values[3, 10:], values[4, ::2] = np.nan, 0, *[np.nan] * 3
    return values


@pytest.mark.parametrize("verb", VERBS)
def test_the_same_result_gives_the_same_bytes(verb, result, written, tmp_path):
    result(verb).to_html(tmp_path / "again.html")
    assert (tmp_path / "again.html").read_bytes() == written(verb).read_bytes()


@pytest.mark.parametrize("verb", VERBS)
def test_users_text_is_escaped(verb, written, parts, awkward):
    markup, data = parts(written(verb))
    assert not any(tag in markup for tag in ("<b>bold", "<img", "<u>", "<i>dept", "<script>window"))
    assert set(awkward) <= set(data["catalogues"]["series"]["names"])


def test_the_backtest_opens_with_its_verdict_and_ends_with_how_to_repeat_it(result, written, parts):
    backtest, text = result("backtest"), html.unescape(parts(written("backtest"))[0])
    in_order = [
        backtest.verdict.headline,
        backtest.verdict.advice,
        *(finding.question for finding in backtest.verdict.findings),
        "The methods compared",
        "Error by window",
        "Error by horizon",
        "Accuracy of totals",
        "By group",
        "By <i>dept</i>",
        "Interval coverage",
        "100% <i>dept</i> <u>",
        "Churn between refits",
        "How series flow between groups",
        "The hardest series",
        fc.__version__,
        backtest.fingerprint,
        "n_windows",
    ]
    at = 0
    for words in in_order:
        at = text.find(words, at)
        assert at > 0, words


def test_the_standings_chart_holds_the_results_own_figures(result, written, parts):
    standings = result("backtest").standings.query("method != 'per_series'")
    traces = parts(written("backtest"))[1]["charts"][0]["traces"]
    hovers = " ".join(text for trace in traces for text in trace.get("hovertext", [])).replace(
        "−", "-"
    )
    assert all(f"{change:+.1%}" in hovers for change in standings["change"] if abs(change) > 1e-3)


def test_the_lead_lag_page_says_that_leading_is_not_causing(written, parts):
    assert "Leading is not causing" in parts(written("leadlag"))[0]


def test_representatives_are_shown_beside_other_ways_to_pick(result, written, parts):
    curve = parts(written("represent"))[1]["charts"][0]["traces"]
    assert curve[0]["y"] == pytest.approx(list(result("represent").curve["coverage"]), 1e-5)
    others = result("represent").comparison["coverage"][1:]
    assert [trace["y"][0] for trace in curve[1:]] == pytest.approx(list(others), 1e-5)


DEGENERATE = {
    "one series": lambda: fc.backtest(walks(1), h=3),
    "two series, one step": lambda: fc.backtest(walks(2), h=1, level=[80]),
    "one method, one window": lambda: fc.backtest(walks(9), h=3, n_windows=1, methods=["ets"]),
    "constant series": lambda: fc.backtest(np.ones((4, 30)), h=2),
    "all zero": lambda: fc.backtest(np.zeros((4, 30)), h=2, level=[80]),
    "ragged backtest": lambda: fc.backtest(ragged(), h=2),
    "overlapping windows": lambda: fc.backtest(walks(6), h=4, step_size=1, n_windows=9),
    "a clock change": lambda: fc.backtest(dated(walks(5, 90), freq="h", tz="Europe/Berlin"), h=6),
    "one series grouped": lambda: fc.group(walks(1)),
    "some left out": lambda: fc.group(ragged()),
    "lagged groups": lambda: fc.group(walks(9), similarity="lagged"),
    "one representative": lambda: fc.represent(walks(9), count=1),
    "all represent": lambda: fc.represent(walks(3), count=3),
    "no edges": lambda: fc.lead_lag(walks(5, 60), max_lag=2),
    "ragged forecast": lambda: fc.forecast(ragged(), h=1, level=[80]),
    "horizon beyond history": lambda: fc.forecast(
        walks(1, 5), h=9, methods=["ets", "seasonal_naive"]
    ),
    "a zoned forecast": lambda: fc.forecast(dated(walks(2), freq="h", tz="Europe/Berlin"), h=30),
    "negative values": lambda: fc.forecast(-walks(3), h=2),
}


@pytest.mark.parametrize("case", DEGENERATE)
def test_degenerate_results_render(case, tmp_path, parts):
    made = DEGENERATE[case]()
    made.to_html(tmp_path / "page.html")
    markup = parts(tmp_path / "page.html")[0].split("<body")[1]
    assert "<h1>" in markup
    assert not any(junk in markup for junk in ("nan", "NaN", "<NA>", "&lt;NA", ">None<", "inf%"))
    assert made.plot().layout.title.text
    assert "<table" in made._repr_html_() or "<h1>" in made._repr_html_()


def test_a_loaded_grouping_renders_without_its_data(result, tmp_path, parts):
    result("group").save(tmp_path / "state")
    loaded = fc.load(tmp_path / "state")
    loaded.to_html(tmp_path / "page.html")
    groups = parts(tmp_path / "page.html")[1]["catalogues"]["group"]
    assert (len(groups["names"]), groups["chart"]) == (loaded.n_groups, None)
    assert sorted(loaded.plot().data[0].x) == sorted(loaded.summary()["size"])


def test_a_forecast_on_saved_groups_charts_only_the_series_it_has(result, tmp_path, parts):
    grouping, panel = result("group"), result("read")
    rest = panel.take(~panel.ids.isin(grouping.exemplars))
    fc.forecast(rest, h=2, groups=grouping).to_html(tmp_path / "page.html")
    groups = parts(tmp_path / "page.html")[1]["catalogues"]["group"]
    assert sum(map(int, groups["columns"][1]["cells"])) == len(rest)
    exemplars = np.frombuffer(base64.b64decode(groups["chart"]["traces"][-1]["y"]["packed"]), "<f4")
    assert np.isnan(exemplars).all()


def test_assignments_list_the_poorest_fits_first(result, tmp_path, parts):
    known = result("read")
    values = np.vstack([known.values[-1], walks(1, 110), np.ones(110)])
    new = fc.read(pd.DataFrame(values.T, known.calendar.dates, ["alike", "unlike", "flat"]))
    write_assignments(result("group").assign(new), result("group"), new, tmp_path / "page.html")
    markup, data = parts(tmp_path / "page.html")
    assert data["catalogues"]["series"]["names"] == ["unlike", "alike", "flat"]
    assert "One fits poorly" in markup and "Series left out" in markup


def test_a_large_page_stays_small_and_says_what_it_leaves_out(tmp_path, parts):
    ids = [
        f"store {row // 100:03} & a product with a rather long name {row}" for row in range(30_000)
    ]
    panel = replace(fc.read(walks(30_000, 100)), ids=pd.Index(ids))
    fc.forecast(panel, h=8, methods=["seasonal_naive"]).to_html(tmp_path / "page.html")
    markup, data = parts(tmp_path / "page.html")
    series = data["catalogues"]["series"]
    assert (tmp_path / "page.html").stat().st_size < 15e6 - catalogue.BYTES["group"]
    assert len(series["names"]) == 30_000
    assert f"charts for {series['charted']:,} of the 30,000 series" in markup
    assert "The first 500 of 30,000 rows" in markup


def test_a_page_that_cannot_list_every_series_says_so(result, tmp_path, parts, monkeypatch):
    monkeypatch.setitem(catalogue.BYTES, "series", 2_000)
    result("backtest").to_html(tmp_path / "page.html")
    markup, data = parts(tmp_path / "page.html")
    names = data["catalogues"]["series"]["names"]
    assert names[0] == result("backtest").worst(1)["unique_id"][0]
    assert f"lists {len(names)} of the 32 series" in markup


def test_a_result_with_no_page_is_refused_and_leaves_the_file_whole(result, tmp_path):
    (path := tmp_path / "page.html").write_text("earlier")
    with pytest.raises(fc.InputError, match="Panel has no page"):
        write_page(result("read"), path)
    assert path.read_text() == "earlier"
