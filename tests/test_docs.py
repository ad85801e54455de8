"""The manual's examples run, its links lead somewhere, and its reference matches the code."""

import inspect
import re
from functools import cache
from operator import attrgetter
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

import flockcast as fc

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
REFERENCE = ROOT / "docs" / "api.md"
PUBLIC = [
    *(name for name in fc.__all__ if not inspect.ismodule(getattr(fc, name))),
    *(
        f"{home}.{name}"
        for home in ("datasets", "similarity")
        for name in getattr(fc, home).__all__
    ),
]


@cache
def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))


def blocks(page, language):
    return [token for token in tokens(page) if token.type == "fence" and token.info == language]


def links(page):
    spans = (span for token in tokens(page) for span in token.children or ())
    return [link for span in spans if (link := span.attrGet("href") or span.attrGet("src"))]


def anchors(page):
    """The ids that GitHub gives to a page's headings."""
    found = tokens(page)
    titles = (
        found[at + 1].content for at, token in enumerate(found) if token.type == "heading_open"
    )
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


def leads_somewhere(page, link):
    url = urlsplit(link)
    target = page.parent / unquote(url.path) if url.path else page
    return target.exists() and (not url.fragment or unquote(url.fragment) in anchors(target))


def signature(function):
    """As the reference writes it: with no annotations, and no `self`."""
    parameters = inspect.signature(function).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
    return str(inspect.Signature(bare))


@cache
def written_signatures():
    text = re.sub(r"\n +", " ", "".join(block.content for block in blocks(REFERENCE, "text")))
    return dict(re.findall(r"^([\w.]+)(\(.*\))(?: -> .*)?$", text, re.MULTILINE))


def written_members(result):
    """The names in the first column of the table under a result's heading, with any signature."""
    section = REFERENCE.read_text("utf-8").split(f"\n### {result}\n")[1].split("\n#")[0]
    cells = re.findall(r"^\|(.*?)\|", section, re.MULTILINE)
    return re.findall(r"`(\w+)(\(.*?\))?`", " ".join(cells))


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=attrgetter("name")
)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for block in blocks(page, "python"):
        # Blank lines in front make a traceback point at the page's own line.
        exec(compile("\n" * (block.map[0] + 1) + block.content, page, "exec"), namespace)


@pytest.mark.parametrize(
    "page", [*PAGES, ROOT / "datasets" / "README.md"], ids=lambda page: str(page.relative_to(ROOT))
)
def test_relative_links_and_anchors_resolve(page):
    relative = [link for link in links(page) if not urlsplit(link).scheme]
    assert [link for link in relative if not leads_somewhere(page, link)] == []


def test_the_reference_has_every_public_name():
    named = re.findall(r"`([\w.]+)`|^### (\w+)$", REFERENCE.read_text("utf-8"), re.MULTILINE)
    assert set(PUBLIC) - {*written_signatures(), *map("".join, named)} == set()
    functions = {name for name in PUBLIC if inspect.isfunction(attrgetter(name)(fc))}
    assert functions - set(written_signatures()) == set()


@pytest.mark.parametrize("name", written_signatures())
def test_the_reference_has_the_true_signature(name):
    assert name in PUBLIC
    assert written_signatures()[name] == signature(attrgetter(name)(fc))


@pytest.mark.parametrize("result", ["Panel", "Grouping", "Forecast", "Backtest", "LeadLag"])
def test_the_reference_lists_true_members(result):
    kind, members = getattr(fc, result), written_members(result)
    assert members
    for name, written in members:
        assert hasattr(kind, name) or name in inspect.get_annotations(kind)
        if inspect.isfunction(member := getattr(kind, name, None)) or written:
            assert written == signature(member), name
