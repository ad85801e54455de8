"""The pages, as a reader uses them in Chromium."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

BROWSER_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
DRAW_ALL = "dispatchEvent(new Event('beforeprint'))"
MARKUP_FROM_IDS = "main img, main u, dialog img, dialog u, main h4 b, td b, td i, main script"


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
        yield page
        page.close()
        assert complaints == []
        assert requests == [path.as_uri()]

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=BROWSER_FLAGS)
        yield opened
        browser.close()


@pytest.mark.parametrize("verb", ["backtest", "group", "represent", "forecast", "leadlag"])
def test_a_page_fits_a_phone_draws_every_chart_and_keeps_ids_as_text(verb, written, visit, awkward):
    with visit(written(verb), width=360) as page:
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        for name in awkward if verb == "backtest" else ():
            page.fill("#search", name)
            assert page.locator("#matches button").first.text_content().startswith(name)
        page.fill("#search", awkward[1])
        page.press("#search", "Enter")
        assert page.text_content("#detail-title") == awkward[1]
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
        page.locator("#groups .cards").get_by_role("button", name=f"Group {group}").click()
        listed = page.locator("dialog tbody td:first-child").all_text_contents()
        assert sorted(listed) == sorted(members["unique_id"][members["group"] == group])

        page.locator("dialog tbody button").first.click()
        assert page.text_content("#detail-title") == listed[0]
        drawn = page.locator("dialog .plot").evaluate("p => p.data.map(t => [t.name, t.y])")
        forecast = [y for name, ys in drawn if "flockcast" in name for y in ys]
        assert forecast == pytest.approx(
            list(backtest.forecasts_for(listed[:1])["flockcast"]), 1e-5
        )

        page.keyboard.press("Escape")
        page.fill("#search", "no such series")
        assert page.text_content("#matches") == "Nothing matches."

        cards = page.locator("#worst-series article:visible")
        assert cards.count() == 6
        page.locator("#worst-series .more").click()
        assert cards.count() == 12


def test_the_verdict_and_tables_read_without_javascript(result, written, visit):
    backtest = result("backtest")
    with visit(written("backtest"), java_script_enabled=False) as page:
        text = " ".join(page.inner_text("main").split())
        assert backtest.verdict.headline in text
        assert backtest.verdict.advice in text
        assert all(f"{rmsse:.3f}" in text for rmsse in backtest.scores["rmsse"])
        assert page.locator(".plot:visible").count() == 0
