"""What the playground makes of its fields. tests/browser has the page itself."""

import pytest

from hf_tiktoken.cli.playground.picker import Picker
from hf_tiktoken.cli.playground.results import draw, read_price
from hf_tiktoken.tools.foreign import open_any


@pytest.mark.parametrize(
    ("text", "price"),
    [("", 0), ("2.50", 2.5), (" $2,50", 2.5), ("0,075", 0.075), (".5", 0.5), ("2.", 2), ("２．５ €", 2.5)],
)
def test_a_price_as_people_type_it(text, price):
    assert read_price(text) == price


@pytest.mark.parametrize("text", ["1,500", "1.500,25", "-1", "nan", "two", "1 5"])
def test_an_unclear_price_is_refused(text):
    with pytest.raises(ValueError, match="price"):
        read_price(text)


def test_a_typed_name_opens_only_an_encoding_and_says_if_that_is_assumed():
    opened = []
    picker = Picker([], lambda source: opened.append(source) or open_any("gpt2"))
    picks = picker.picks(["../gpt-4", "gpt-6", "o3-mini", "/etc"], wait_seconds=60)
    assert sorted(opened) == ["cl100k_base", "o200k_base"]
    assert isinstance(picks[-1].outcome, ValueError)
    assert draw(picks, "Once", "", "0").count("has not published the vocabulary") == 1
