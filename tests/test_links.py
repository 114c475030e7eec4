"""Every link from a page to a file or a heading of this project leads somewhere."""

import re
from collections import Counter
from itertools import pairwise
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def parsed(page):
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))


def anchors(page):
    """As GitHub makes them: lower case, hyphens for spaces, no punctuation, and a number on a repeat."""
    tokens, seen = parsed(page), Counter()
    for opening, heading in pairwise(tokens):
        if opening.type == "heading_open":
            title = "".join(part.content for part in heading.children)
            anchor = re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-")
            yield f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor
            seen[anchor] += 1


def broken_links(page):
    parts = [part for token in parsed(page) for part in token.children or ()]
    for link in filter(None, (part.attrGet("href") or part.attrGet("src") for part in parts)):
        address = urlsplit(link)
        if address.scheme:
            continue
        target = page.parent / unquote(address.path) if address.path else page
        if not target.exists() or (address.fragment and unquote(address.fragment) not in anchors(target)):
            yield link


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    assert list(broken_links(page)) == []


def test_the_readme_links_to_every_page():
    readme = (ROOT / "README.md").read_text("utf-8")
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme] == []


def test_broken_links_are_found(tmp_path):
    (tmp_path / "b.md").write_text("# The `a_b` one, too\n\n# Twice\n\n# Twice\n\n```sh\n# Comment\n```\n")
    good = "[a](b.md#the-a_b-one-too) [a](b.md#twice-1) [a](#here) `[a](code.md)` [a](https://example.com/#a)"
    bad = "[a\nb](c.md) ![a](c.png) [a](#twice)\n\n| A |\n|---|\n| [a](b.md#comment) |"
    (tmp_path / "a.md").write_text(f"# Here\n\n{good}\n\n{bad}\n")
    assert list(broken_links(tmp_path / "a.md")) == ["c.md", "c.png", "#twice", "b.md#comment"]
