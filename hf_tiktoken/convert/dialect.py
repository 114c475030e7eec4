"""Rewrites a pattern so that tiktoken and Oniguruma, the regex library of `tokenizers`, read it alike."""

import numpy as np

from hf_tiktoken.convert.probing import as_tokenizers_reads
from hf_tiktoken.pattern import charsets
from hf_tiktoken.pattern.automaton import compile_pattern
from hf_tiktoken.pattern.syntax import Atom, End, Group, Look, Node, Repeat, parse
from hf_tiktoken.vocab import families

# Other readers of tokenizer.json pick their fast splitter by the pattern's text, or lack possessive repeats.
# So the families get conventional spellings, which the tests prove to split all text the same way.
CONVENTIONAL = {family.pattern: family.pattern for family in families.FAMILIES.values()} | {
    families.R50K_PATTERN: families.GPT2_PATTERN,
    families.CL100K_PATTERN: families.LLAMA3_PATTERN.replace(r"|\s*[\r\n]+", r"|\s+(?![\s\S])|\s*[\r\n]+"),
}
_SYMBOLS = {(0, None): "*", (1, None): "+", (0, 1): "?"}


def translate(pattern: str) -> str:
    """Raises ValueError, naming the cause, for a pattern that has no exact translation."""
    if pattern in CONVENTIONAL:
        return CONVENTIONAL[pattern]
    compile_pattern(pattern)
    return _write_branches(parse(pattern))


def reads_alike(pattern: str) -> bool:
    """Whether a pattern from a tokenizer.json means the same to tiktoken, and so to the engine."""
    try:
        return pattern in CONVENTIONAL.values() or translate(pattern) == pattern
    except ValueError:
        return False


def _write_branches(group: Group) -> str:
    return "|".join("".join(map(_write, branch)) for branch in group.branches)


def _write(node: Node) -> str:
    match node:
        case Atom():
            return _write_atom(node)
        case End():
            return r"\z"
        case Look():
            return f"(?{'!' if node.negated else '='}{'|'.join(map(_write, node.options))})"
        case Group():
            return node.source if node.source == families.CONTRACTION else f"(?:{_write_branches(node)})"
    return _write_repeat(node)


def _write_repeat(node: Repeat) -> str:
    body = f"(?:{_write(node.body)})" if isinstance(node.body, Repeat) else _write(node.body)
    if symbol := _SYMBOLS.get((node.least, node.most)):
        return body + symbol + node.mode
    bounds = f"{{{node.least}}}" if node.least == node.most else f"{{{node.least},{node.most or ''}}}"
    # To Oniguruma, {1,3}+ is a repeat of a repeat.
    return f"(?>{body}{bounds})" if node.mode == "+" else body + bounds + node.mode


def _write_atom(atom: Atom) -> str:
    edges = charsets.as_tiktoken_reads(atom)
    if len(edges) == 2 and atom.source == chr(edges[0]) == chr(edges[1] - 1):
        return atom.source
    if np.array_equal(edges, as_tokenizers_reads(atom.source)):  # type: ignore[arg-type]
        return atom.source
    return write_class(edges)


def write_class(edges: charsets.Edges) -> str:
    """A class that lists its characters, and so means the same to both libraries."""
    ranges = [
        _write_character(first) + (f"-{_write_character(stop - 1)}" if stop - first > 1 else "")
        for first, stop in edges.reshape(-1, 2).tolist()
    ]
    return f"[{''.join(ranges)}]" if ranges else r"[^\s\S]"


def _write_character(point: int) -> str:
    return chr(point) if point > 0xA0 or chr(point).isalnum() else f"\\x{{{point:X}}}"
