"""What the manual links to, and the names that it gives, exist."""

import functools
import re

import pytest

import mxcore as mx
from tests.manual.pages import FENCED, PAGES, README, text_of
from tools.cache import CHECKOUT
from tools.metadata import version


def prose_of(page):
    return FENCED.sub("", text_of(page))


def links_of(page):
    """Each link within the checkout, as a path and an anchor."""
    targets = re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", re.sub("`[^`\n]*`", "", prose_of(page)))
    return [(((CHECKOUT / page).parent / path).resolve() if path else CHECKOUT / page, at) for path, at in targets]


def anchors_of(path):
    headings = re.findall("^#+ (.*)", prose_of(path), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for path, anchor in links_of(page):
        assert path.exists()
        assert not anchor or anchor in anchors_of(path), f"{path.name}#{anchor}"


def test_the_readme_leads_to_every_page():
    assert {CHECKOUT / page for page in PAGES[1:]} <= {path for path, _ in links_of(README)}


def test_c_names_are_in_the_headers():
    headers = "".join(path.read_text("utf-8") for path in CHECKOUT.glob("capi/include/**/*.h"))
    named = set(re.findall(r"`((?:core|CORE)_\w*[^\W_])\b", "".join(map(prose_of, PAGES))))
    assert named - set(re.findall(r"\w+", headers)) == {"core_folders"}  # which is Meson's


def test_python_names_are_in_the_package():
    pages = [page for page in PAGES if page != "docs/migrating.md"]  # which also names what is absent
    names = set(re.findall(r"`mx\.([\w.]*\w)", "".join(map(prose_of, pages))))
    assert names
    for name in names:
        functools.reduce(getattr, name.split("."), mx)


@pytest.mark.parametrize("page", ["docs/java.md", "docs/scala.md"])
def test_the_dependency_to_copy_is_this_release(page):
    assert (
        re.search(r"mxcore-(?:java|scala_2\.13)\W+(?:artifactId>\s*<version>)?(\d[\d.]*)", text_of(page))[1]
        == version()
    )
