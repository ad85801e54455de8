"""The pages, as a reader uses them in Chromium."""

import shutil
from contextlib import contextmanager
from urllib.parse import urlencode

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

import flockcast as fc
from flockcast.cli import main
from flockcast.report.charts.methods import method_label

BROWSER_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
FORECAST = method_label("flockcast")
DRAW_ALL = "dispatchEvent(new Event('beforeprint'))"
MARKUP_FROM_IDS = "main img, main u, dialog img, dialog u, main h4 b, td b, td i, main script"
ROWS_BY_HEADING = """tables => tables.flatMap(table => {
    const heads = [...table.querySelectorAll("th button")].map(head => head.textContent);
    return [...table.tBodies[0].rows].map(row =>
        Object.fromEntries([...row.cells].map((cell, at) => [heads[at], cell.textContent])));
})"""
# Moves the pointer over each period, and reads the tooltip's lines.
EVERY_TOOLTIP = """async plot => {
    const area = plot.querySelector(".nsewdrag"), box = area.getBoundingClientRect(), seen = [];
    const dates = plot.data.at(-1).x.map(Date.parse), span = dates.at(-1) - dates[0];
    for (const date of dates) {
        const across = Math.min(Math.max((date - dates[0]) / span * box.width, 2), box.width - 2);
        const at = {clientX: box.x + across, clientY: box.y + 20, bubbles: true};
        Plotly.Fx.unhover(plot);
        area.dispatchEvent(new MouseEvent("mousemove", at));
        const tip = document.getElementById("tooltip");
        while (tip.hidden) await new Promise(requestAnimationFrame);
        const lines = [...tip.children].map(line => [...line.childNodes].map(n => n.textContent));
        seen.push(lines);
    }
    return seen;
}"""


def number(text):
    return float(text.replace(",", "").replace("−", "-").removesuffix("%"))


def rows_of(page, selector):
    return page.locator(f"{selector} table").evaluate_all(ROWS_BY_HEADING)


def open_view(page, kind, name):
    page.evaluate("hash => location.hash = hash", urlencode({kind: name}))
    shows(page, name)


def shows(page, title):
    expect(page.locator("dialog[open] h2")).to_have_text(title)


# By module, since Playwright holds this thread's event loop until it stops.
@pytest.fixture(scope="module")
def visit():
    """Open a local page. On leaving it, nothing may have been logged, thrown or fetched."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("No chromium on PATH.")

    @contextmanager
    def opened(path, width=1280, **options):
        page = browser.new_page(viewport={"width": width, "height": 800}, **options)
        complaints, requests = [], []
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(str(error)))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri())
        if options.get("java_script_enabled", True):
            page.wait_for_selector("html.ready", state="attached")
        yield page
        page.close()
        assert complaints == []
        assert {url.split("#")[0] for url in requests} == {path.as_uri()}

    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=BROWSER_FLAGS)
        yield opened
        browser.close()


@pytest.mark.parametrize("verb", ["backtest", "group", "represent", "forecast", "leadlag"])
def test_a_page_fits_a_phone_draws_every_chart_and_keeps_ids_as_text(verb, written, visit, awkward):
    with visit(written(verb), width=360) as page:
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        for figure in page.locator(".figures strong").all():
            box, line = (
                figure.bounding_box(),
                figure.evaluate("f => getComputedStyle(f).lineHeight"),
            )
            assert box["height"] < 1.5 * number(line[:-2]) and box["x"] + box["width"] < 360
        for name in awkward if verb == "backtest" else ():
            page.fill("#search", name)
            assert page.locator("#matches a").first.text_content().startswith(name)
        page.fill("#search", awkward[1])
        page.press("#search", "Enter")
        shows(page, awkward[1])
        assert "<u>0</u>" in page.text_content("#detail-body")
        page.keyboard.press("Escape")
        page.evaluate(DRAW_ALL)
        plots = page.locator("main .plot:visible")
        assert plots.count() == plots.filter(has=page.locator(".main-svg")).count() > 0
        assert page.locator(MARKUP_FROM_IDS).count() == 0
        assert page.evaluate("window.ran") is None


def test_ids_stay_text_on_axes_and_in_hover_labels(written, visit):
    with visit(written("leadlag")) as page:
        network = page.locator("main .plot").first
        network.scroll_into_view_if_needed()
        network.locator(".ytick").first.wait_for()
        page.evaluate(DRAW_ALL)
        ticks = page.locator(".ytick").all_text_contents()
        assert {"</script><b>bold</b>", "$x^2$ %{y} {{ 7 * 7 }}", "007"} <= set(ticks)
        page.evaluate("dispatchEvent(new Event('afterprint'))")
        point = ticks.index("</script><b>bold</b>")
        network.evaluate(
            """(plot, row) => {
                const curveNumber = plot.data.length - 1;
                const pointNumber = plot.data[curveNumber].y.indexOf(row);
                Plotly.Fx.hover(plot, [{curveNumber, pointNumber}]);
            }""",
            point,
        )
        assert network.locator(".hovertext").text_content() == "</script><b>bold</b>"


def test_a_reader_can_sort_open_a_group_and_follow_it_to_a_series(result, written, visit):
    backtest = result("backtest")
    with visit(written("backtest")) as page:
        assert page.locator("#worst-series .main-svg").count() == 0, "drawn before it was near"

        scores = page.locator(".summary table")
        for ascending in (True, False):
            scores.get_by_role("button", name="Bias").click()
            methods = scores.locator("tbody td:first-child small").all_text_contents()
            assert methods == list(
                backtest.scores.sort_values("bias", ascending=ascending, kind="stable").method
            )

        members = backtest.grouping.to_frame()
        group = members["group"].value_counts().index[0]
        page.locator("#groups .cards").get_by_role("link", name=f"Group {group}").click()
        shows(page, f"Group {group}")
        listed = page.locator(".members tbody td:first-child").all_text_contents()
        assert sorted(listed) == sorted(members["unique_id"][members["group"] == group])

        lines = "p => p.data.filter(t => t.name).map(t => t.name)"
        drawn = page.locator("dialog .plot").evaluate(lines)
        assert drawn == ["Other members"] * (len(listed) - 1) + ["Exemplar"]

        came = page.locator(".members tbody td:first-child a").last
        came.press("Enter")
        shows(page, listed[-1])
        shown = [number(row[FORECAST]) for row in rows_of(page, ".periods") if FORECAST in row]
        assert shown == pytest.approx(
            list(backtest.forecasts_for(listed[-1:])["flockcast"]), abs=0.051
        )

        page.locator("dialog dl").get_by_role("link", name=str(group), exact=True).last.click()
        shows(page, f"Group {group}")
        assert page.locator("dialog .plot").evaluate(lines)[-1] == "Where you came from"
        assert page.text_content(".marked td") == listed[-1]

        page.keyboard.press("Escape")
        page.fill("#search", "no such series")
        assert page.text_content("#matches") == "Nothing matches."

        cards = page.locator("#worst-series article:visible")
        assert cards.count() == 6
        page.locator("#worst-series .gallery .more").first.click()
        assert cards.count() == 12


@pytest.mark.parametrize("verb", ["forecast", "backtest"])
def test_every_tooltip_holds_the_tables_row_for_its_date(verb, written, visit):
    with visit(written(verb)) as page:
        for kind, name in [("series", "007"), ("total", "All series")]:
            open_view(page, kind, name)
            rows = {
                row.pop("Date"): row
                for row in reversed(rows_of(page, "#detail-body > :not(.further) .periods"))
            }
            tooltips = page.locator("dialog .plot").first.evaluate(EVERY_TOOLTIP)
            assert sorted(date for (date,), *_ in tooltips) == sorted(rows)
            for (date,), *lines in tooltips:
                origin = rows[date].pop("From data up to", None)
                expected = [[f"From data up to {origin}"]] * bool(origin) + [
                    list(c) for c in rows[date].items()
                ]
                assert lines == expected
            forecast = [row for row in rows.values() if FORECAST in row]
            assert len(forecast) == (4 if verb == "forecast" else 12)
            assert all(("Actual" in row) == (verb == "backtest") for row in forecast)


def test_a_view_has_an_address_zooms_prints_and_turns_dark(result, written, visit):
    own = result("forecast").query("unique_id == '007'")
    with visit(written("forecast"), color_scheme="dark") as page:
        page.fill("#search", "007")
        page.press("#search", "Enter")
        shows(page, "007")
        page.go_back()
        expect(page.locator("dialog")).to_be_hidden()
        page.go_forward()
        page.reload()
        shows(page, "007")
        ends = [row["95% interval"].split(" to ") for row in rows_of(page, ".periods")[:4]]
        bounds = own[["flockcast-lo-95", "flockcast-hi-95"]]
        np.testing.assert_allclose(np.vectorize(number)(ends), bounds, atol=0.051)

        plot = page.locator("dialog .plot").first
        span = "p => p.layout.yaxis.range"
        whole, box = plot.evaluate(span), plot.locator(".nsewdrag").bounding_box()
        page.mouse.move(box["x"] + 0.1 * box["width"], box["y"] + 50)
        page.mouse.down()
        page.mouse.move(box["x"] + 0.16 * box["width"], box["y"] + 50, steps=3)
        page.mouse.up()
        page.wait_for_function("p => !p.layout.yaxis.autorange", arg=plot.element_handle())
        low, high = plot.evaluate(span)
        assert whole[0] < low < high < whole[1]

        paper = """p => [p.layout.template.layout.paper_bgcolor,
                         getComputedStyle(p.closest("dialog")).backgroundColor]"""
        assert plot.evaluate(paper) == ["#182129", "rgb(24, 33, 41)"]
        page.evaluate(DRAW_ALL)
        page.emulate_media(media="print")
        assert plot.evaluate(paper) == ["white", "rgb(255, 255, 255)"]
        assert page.locator(".periods").first.is_visible() and not page.is_visible("main")
        page.emulate_media(media="screen")

        page.get_by_role("button", name="Close").click()
        assert page.url == written("forecast").as_uri()


def test_every_series_and_total_is_reached_with_its_own_numbers(visit, tmp_path):
    rng = np.random.default_rng(2)
    values = rng.gamma(2, 1, (700, 12)) * 10.0 ** rng.integers(-3, 11, (700, 1))
    values[-4], values[-3], values[-2], values[-1, 3] = 0, -values[-3], rng.poisson(1, 12), np.nan
    frame = pd.DataFrame(
        {
            "unique_id": np.repeat([f"s{row}" for row in range(700)], 12),
            "ds": np.tile(pd.date_range("2024-01-01", periods=12, freq="MS"), 700),
            "y": values.ravel(),
            "store": np.repeat([f"north {row % 7}" for row in range(700)], 12),
        }
    )
    ahead = fc.forecast(frame, h=2, methods="seasonal_naive", season_length=6)
    ahead.to_html(path := tmp_path / "page.html")
    totals = ahead.groupby("unique_id")["seasonal_naive"].sum()
    with visit(path) as page:
        page.locator("#series .datatable").get_by_role("button", name="Next 2 months").click()
        smallest = [row["Series"] for row in rows_of(page, "#series .datatable")]
        assert smallest == list(totals.nsmallest(10).index)

        for row in (0, 255, 256, 511, *range(696, 700)):
            open_view(page, "series", f"s{row}")
            shown = [
                number(r["Actual"]) for r in rows_of(page, "details .periods")[:12] if "Actual" in r
            ]
            known = values[row][np.isfinite(values[row])]
            np.testing.assert_allclose(
                shown, known, atol=min(0.5, np.median(abs(known)) / 200) + 1e-12
            )

        page.keyboard.press("Escape")
        page.fill("#search", "north 3")
        page.press("#search", "Enter")
        shows(page, "store north 3")
        own = totals[[f"s{row}" for row in range(3, 700, 7)]]
        assert [row["Series"] for row in rows_of(page, ".members")] == list(own.nlargest(10).index)
        shown = [number(row["Repeating the last season"]) for row in rows_of(page, ".periods")[:2]]
        assert sum(shown) == pytest.approx(own.sum(), abs=1)
        page.locator(".members").get_by_role("button", name="Show all 100").click()
        assert len(rows_of(page, ".members")) == 100


def test_a_forecast_is_explained_and_its_totals_have_their_own_intervals(visit, tmp_path):
    rng = np.random.default_rng(3)
    dates, promo = pd.date_range("2024-01-01", periods=91), rng.random((6, 91)) < 0.2
    promo[:, 85] = True
    units = rng.poisson(200 * (1 + 0.3 * (dates.day_of_week > 4)) * (1 + promo)).astype(float)
    units[5] = np.nan
    table = pd.DataFrame(
        {
            "unique_id": np.repeat([*"abcde", "empty"], 91),
            "ds": np.tile(dates, 6),
            "y": units.ravel(),
            "promo": promo.ravel() * 1.0,
            "store": np.repeat([1, 2], 3 * 91),
        }
    )
    past = table["ds"] < dates[84]
    plan = table.loc[~past, ["unique_id", "ds", "promo"]]
    ahead = fc.forecast(
        table[past], 7, covariates="promo", X_df=plan, level=80, quantiles=0.95, totals="store"
    )
    ahead.to_html(path := tmp_path / "page.html")

    def column(rows, name):
        return np.array([number(row[name]) for row in rows])

    with visit(path) as page:
        open_view(page, "series", "a")
        rows, parts = (
            rows_of(page, ".further .periods"),
            ahead.components().query("unique_id == 'a'"),
        )
        by_kind, by_name = rows[:7], rows[7:]
        np.testing.assert_allclose(column(by_kind, "Level"), parts["level"], atol=0.5)
        lifts = column(by_name, "promo (covariate)")
        np.testing.assert_allclose(lifts, 100 * (parts["promo"] - 1), atol=0.051)
        baseline, uplift = column(by_kind, "Baseline"), column(by_kind, "Uplift")
        np.testing.assert_allclose(baseline + uplift, ahead["flockcast"][:7], atol=1)
        assert uplift[1] > 0.5 * baseline[1] and column(by_kind, "Season").max() > 10
        effect = ahead.effects.query("unique_id == 'a' and term == 'promo'")["effect"].item()
        assert f"{effect:+.1%}" in page.inner_text("dialog .part:has-text('What moves its sales')")

        open_view(page, "total", "store 1")
        rows, own = rows_of(page, ".periods")[:7], ahead.totals.query("store == 1")
        np.testing.assert_allclose(column(rows, "95% quantile"), own["flockcast-q-95"], atol=0.5)
        ends = np.vectorize(number)([row["80% interval"].split(" to ") for row in rows])
        np.testing.assert_allclose(ends, own[["flockcast-lo-80", "flockcast-hi-80"]], atol=0.5)

        open_view(page, "series", "empty")
        assert ahead.left_out["reason"].item() in page.inner_text("dialog")


def test_a_left_out_series_gives_its_reason(visit, result, tmp_path):
    panel = result("read")
    values = pd.DataFrame(panel.values[:6].T, panel.calendar.dates, [*"abcdef"]).assign(flat=1.0)
    grouping = fc.group(values)
    grouping.to_html(path := tmp_path / "page.html")
    with visit(path) as page:
        page.locator("#left-out").get_by_role("link", name="flat").click()
        shows(page, "flat")
        assert grouping.left_out["reason"].item() in page.inner_text("dialog")


def test_the_verdict_and_tables_read_without_javascript(result, written, visit):
    backtest = result("backtest")
    with visit(written("backtest"), java_script_enabled=False) as page:
        text = " ".join(page.inner_text("main").split())
        assert backtest.verdict.headline in text
        assert backtest.verdict.advice in text
        assert all(f"{rmsse:.3f}" in text for rmsse in backtest.scores["rmsse"])
        assert page.locator(".plot:visible").count() == 0


def test_the_pages_of_a_split_run_draw_and_open_totals(visit, tmp_path):
    frame = fc.datasets.simulate(12, 40, n_groups=2, launches=False).frame
    frame.assign(half=frame["product"].factorize()[0] % 2).to_parquet(tmp_path / "sales.parquet")
    for verb in ("backtest", "forecast"):
        line = f"--split-by half --horizon 2 --methods per_series --totals half --out {tmp_path}"
        assert main([verb, str(tmp_path / "sales.parquet"), *line.split()]) == 0
        with visit(tmp_path / "report.html") as page:
            page.evaluate(DRAW_ALL)
            expect(page.locator("main .plot .main-svg").first).to_be_attached()
            if verb == "forecast":
                page.fill("#search", "no such thing")
                open_view(page, "total", "half 1")
                expect(page.locator("dialog .plot .main-svg").first).to_be_attached()
