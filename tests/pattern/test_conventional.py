"""Proves that each conventional spelling splits all text like tiktoken's own, by comparing automata."""

import numpy as np
import pytest
from tiktoken_ext.openai_public import r50k_pat_str

from hf_tiktoken.convert.dialect import CONVENTIONAL
from hf_tiktoken.convert.probing import as_tokenizers_reads
from hf_tiktoken.pattern import charsets
from hf_tiktoken.pattern.automaton import DEAD, END, START, _atoms, compile_pattern
from hf_tiktoken.pattern.syntax import parse
from hf_tiktoken.vocab import FAMILIES, families


def text_split_differently(first, second):
    """A text whose first piece differs. Patterns never look back, so None covers every piece."""
    automata = compile_pattern(first), compile_pattern(second)
    _, points = np.unique(automata[0].classes.astype(int) * 256 + automata[1].classes, return_index=True)
    # A state of the search: each automaton's state, and whether their best matches so far end together.
    reached = {(START, START, True): ""}
    pending = list(reached)
    for *states, together in pending:
        before = reached[(*states, together)]
        for character in [*map(chr, points), ""]:
            following, accepted = [], []
            for automaton, state in zip(automata, states, strict=True):
                class_ = automaton.classes[ord(character)] if character else END
                following.append(DEAD if state == DEAD else int(automaton.successor[state, class_]))
                accepted.append(state != DEAD and bool(automaton.accepts[state, class_]))
            after = (*following, all(accepted) if any(accepted) else together)
            if after == (DEAD, DEAD, False):
                return before + character
            if after not in reached:
                reached[after] = before + character
                pending.append(after)
    return None


RESPELLED = [(own, spelling) for own, spelling in CONVENTIONAL.items() if own != spelling]


@pytest.mark.parametrize(("own", "spelling"), RESPELLED, ids=range(len(RESPELLED)))
def test_a_new_spelling_splits_all_text_the_same(own, spelling):
    assert text_split_differently(own, spelling) is None


def test_the_comparison_finds_differences():
    assert text_split_differently(families.LLAMA3_PATTERN, families.QWEN_PATTERN).startswith("00")
    # Llama 3's pattern is often taken for cl100k's, but it splits white space at the end of a text.
    assert text_split_differently(families.CL100K_PATTERN, families.LLAMA3_PATTERN) == "\n\t"


def test_every_family_has_a_conventional_spelling():
    assert {family.pattern for family in FAMILIES.values()} == set(CONVENTIONAL)
    assert CONVENTIONAL[r50k_pat_str] == families.GPT2_PATTERN


def test_both_libraries_read_every_class_in_them_alike():
    atoms = {atom for spelling in CONVENTIONAL.values() for atom in _atoms(parse(spelling))}
    for atom in atoms:
        theirs = as_tokenizers_reads(f"(?i:{atom.source})" if atom.flags else atom.source)
        assert np.array_equal(charsets.as_tiktoken_reads(atom), theirs), atom
