"""From a pattern to the tables by which the kernels find its matches."""

import functools
from typing import NamedTuple

import numpy as np

from hf_tiktoken.convert import dialect
from hf_tiktoken.engine import storage
from hf_tiktoken.engine.coverage import NotCovered
from hf_tiktoken.engine.kernels import structures as kernel
from hf_tiktoken.engine.kernels.structures import ACCEPT, CUT, RESCAN, Matcher, Scanner, SplitRules
from hf_tiktoken.pattern import charsets
from hf_tiktoken.pattern.automaton import DEAD, END, START, Automaton, compile_pattern
from hf_tiktoken.vocab import families

ANY_CHARACTER = r"[\s\S]"
_CL100K = kernel.LIKE_CL100K | kernel.CONTRACTION_IS_PIECE
_CASED = kernel.LIKE_CL100K | kernel.CUTS_BEFORE_CAPITALS
ASCII_TRAITS = {
    spelling: traits
    for pattern, traits in {
        families.R50K_PATTERN: kernel.LIKE_GPT2 | kernel.CONTRACTION_IS_PIECE,
        families.CL100K_PATTERN: _CL100K,
        families.LLAMA3_PATTERN: _CL100K,
        families.QWEN_PATTERN: _CL100K | kernel.SINGLE_DIGITS,
        families.O200K_PATTERN: _CASED | kernel.CONTRACTION_ENDS_WORD | kernel.SLASH_FOLLOWS_LINE_END,
        families.TEKKEN_PATTERN: _CASED | kernel.SINGLE_DIGITS | kernel.SLASH_FOLLOWS_LINE_END,
        families.KIMI_PATTERN: _CASED | kernel.CONTRACTION_ENDS_WORD,
    }.items()
    for spelling in (pattern, dialect.CONVENTIONAL[pattern])
}
"""The patterns whose ASCII the kernels can split 64 bytes at a time."""


class SplitStep(NamedTuple):
    """Cuts the text before and after each match."""

    pattern: str
    dialect: str = "Regex"
    """Whose way of reading the pattern counts: "Tiktoken", or "Regex" for that of `tokenizers`."""
    drops_unmatched: bool = False


class PatternTables(NamedTuple):
    rules: SplitRules
    safe_cuts: np.ndarray
    """[a, b] says that cutting a text between characters of classes a and b changes no match."""


@functools.lru_cache(maxsize=32)
def pattern_tables(step: SplitStep) -> PatternTables:
    # Which characters a class such as \p{L} holds is up to these two libraries.
    key = repr((step, charsets.library_builds()))
    tables = storage.load(PatternTables, key)
    if tables is None:
        tables = _build(step)
        storage.store(tables, key)
    return tables


def _total(pattern: str) -> str:
    """The pattern, but with each character that it leaves unmatched as a match of its own."""
    return f"{pattern}|{ANY_CHARACTER}"


def _obstacle(pattern: str) -> str:
    try:
        dialect.translate(_total(pattern))
    except ValueError as error:
        return str(error).partition(": ")[2].rpartition(". ")[0]
    return "regex libraries read it differently"


def _build(step: SplitStep) -> PatternTables:
    source = step.pattern
    if step.dialect == "Regex" and not (dialect.reads_alike(source) or dialect.reads_alike(_total(source))):
        raise NotCovered(f"the engine cannot run its pattern {source[:60]!r} exactly: {_obstacle(source)}")
    automaton = total = compile_pattern(source, must_cover=step.dialect == "Tiktoken")
    after_one = automaton.successor[START]
    may_be_unmatched = (after_one == DEAD) | ~automaton.accepts[after_one].all(axis=1)
    may_be_unmatched[END] = False
    if not may_be_unmatched.any():
        may_be_unmatched = may_be_unmatched[:0]
    elif step.drops_unmatched:
        raise NotCovered("its pre-tokenizer drops some text")
    else:
        total = compile_pattern(_total(source))  # it tells the same classes apart
    moves = _widened(2 * (automaton.successor + 1) + automaton.accepts, np.uint16)
    matcher = Matcher(automaton.classes, moves, may_be_unmatched)
    return PatternTables(SplitRules(matcher, _scanner(total), ASCII_TRAITS.get(source, 0)), total.safe_cuts())


def _widened(table: np.ndarray, dtype: type) -> np.ndarray:
    """[state, class] as [128 * state + class]."""
    return np.pad(table, ((0, 0), (0, 128 - table.shape[1]))).astype(dtype).ravel()


def _scanner(automaton: Automaton) -> Scanner:
    """Ending one match and starting the next become a single move."""
    successor, accepts = automaton.successor, automaton.accepts
    dead = successor == DEAD
    successors = np.where(dead, np.where(dead[START], START, successor[START]), successor)
    actions = np.where(dead, np.where(accepts, CUT, RESCAN), np.where(accepts, ACCEPT, 0))
    actions[START] = CUT

    distinct, kinds = np.unique(automaton.classes[:128], return_inverse=True)
    middles, n_columns = successors[:, distinct, None], len(distinct) ** 2
    columns = np.zeros((128, 256), np.uint16)
    columns[:, :128] = kinds * len(distinct) + kinds[:, None]
    return Scanner(
        _widened(successors, np.uint16),
        _widened(actions, np.uint32),
        n_columns,
        columns.ravel(),
        (successors[middles, distinct] * n_columns).astype(np.uint32).ravel(),
        (actions[:, distinct, None] | actions[middles, distinct] << 1).astype(np.uint32).ravel(),
    )
