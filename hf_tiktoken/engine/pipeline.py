"""From the normalizer and pre-tokenizer of a Spec to the passes and the splitter that do the same."""

import functools
import json
import re

import numpy as np

from hf_tiktoken.convert import probing
from hf_tiktoken.engine.character_maps import MAPPED_STEPS, normalization, substitution
from hf_tiktoken.engine.coverage import NotCovered
from hf_tiktoken.engine.kernels.structures import PREFIX_SPACE
from hf_tiktoken.engine.passes import (
    NeighbourRule,
    NeighbourSplit,
    Pass,
    PatternSplit,
    Prefix,
    ReplacePass,
    StripPass,
    edges_of,
)
from hf_tiktoken.engine.patterns import ANY_CHARACTER, SplitStep, pattern_tables
from hf_tiktoken.engine.tables import METASPACE, Alphabet
from hf_tiktoken.engine.tokens import WHITE_SPACE
from hf_tiktoken.vocab.families import GPT2_PATTERN
from hf_tiktoken.vocab.spec import Spec, Step
from hf_tiktoken.vocab.spelling import ALPHABET

_NO_WHITE_SPACE = NeighbourRule(edges_of(WHITE_SPACE), "Removed")
_NEIGHBOUR_STEPS = ("BertPreTokenizer", "Whitespace", "WhitespaceSplit", "Punctuation", "Digits")
_STRIPPING_PATTERNS = {r"\A +| +\z": (True, True), r"\A +": (True, False), r" +\z": (False, True)}


def pipeline_of(spec: Spec) -> "Pipeline":
    """Raises NotCovered for a step that the engine cannot run exactly."""
    return _pipeline(json.dumps([spec.normalizer, spec.pre_tokenizer]))


@functools.lru_cache(maxsize=16)
def _pipeline(steps: str) -> "Pipeline":
    return Pipeline(*json.loads(steps))


class Pipeline:
    """The kernels' share of a tokenizer before its model, apart from added tokens.

    SentencePiece's steps write each space as "▁", which has three bytes. Where no space can be left after
    them, the kernels write each "▁" as a space instead, in the text and in the model alike. Most text then
    needs no change at all.
    """

    def __init__(self, normalizer: list[Step], pre_tokenizer: list[Step]) -> None:
        self.normalizer = probing.NormalizerProbe(normalizer) if normalizer else None
        self._is_byte_level = any(step["type"] == "ByteLevel" for step in pre_tokenizer)
        self.alphabet = Alphabet.CHARACTERS
        """That of the text after the steps that have been read, and so at last that of the model."""
        self.moves_text = not self._is_byte_level
        """Whether offsets must always be traced, because they do not follow from the tokens' lengths."""
        self.needs_origins = False
        self.passes: list[Pass] = []
        self._rules: list[NeighbourRule] = []
        """Those that wait to be made one pass."""
        steps = [*normalizer, *pre_tokenizer]
        for index, step in enumerate(normalizer):
            self._add_normalizer(step, steps[index + 1 :])
        self.n_normalizing, self.normal_alphabet = len(self.passes), self.alphabet
        for index, step in enumerate(pre_tokenizer):
            self._add_pre_tokenizer(step, pre_tokenizer[index + 1 :])
        self.splitter = self._take_splitter(pre_tokenizer)

    def _respell(self, table: np.ndarray) -> np.ndarray:
        if self.alphabet is Alphabet.BYTES:
            return table[list(map(ord, ALPHABET))]
        if self.alphabet is Alphabet.SPACED:
            table = table.copy()
            table[ord(" ")] = table[ord(METASPACE)]
        return table

    def _add_normalizer(self, step: Step, later: list[Step]) -> None:
        match step:
            case {"type": kind} if kind in MAPPED_STEPS:
                self.passes.append(normalization(step))
            case {"type": "Strip", "strip_left": left, "strip_right": right}:
                self.passes.append(StripPass(WHITE_SPACE, left, right))
            case {"type": "Prepend", "prepend": prefix} if prefix:
                self.passes.append(NeighbourSplit([], self._respell, Prefix(self.alphabet.encode(prefix))))
            case {"type": "Replace", "pattern": {"String": " "}, "content": content} if len(content) == 1:
                self._replace_spaces(content, later)
            case {"type": "Replace", "pattern": {"Regex": regex}, "content": ""} if (
                regex in _STRIPPING_PATTERNS
            ):
                self.passes.append(StripPass(" ", *_STRIPPING_PATTERNS[regex]))
            case {"type": "Replace", "content": content}:
                self.passes.append(ReplacePass(pattern_tables(_pattern_of(step)), content))
            case _:
                raise NotCovered(f"its normalizer has a {step['type']} step that the engine lacks")

    def _replace_spaces(self, replacement: str, later: list[Step]) -> None:
        if self.alphabet is Alphabet.SPACED or replacement == " ":
            return  # there are none left, or nothing to do
        if replacement == METASPACE and all(map(_works_on_spaced, later)):
            self.alphabet = Alphabet.SPACED
        old, new = (METASPACE, " ") if self.alphabet is Alphabet.SPACED else (" ", replacement)
        self.passes.append(substitution(old, new))

    def _add_pre_tokenizer(self, step: Step, later: list[Step]) -> None:
        kind = step["type"]
        if rules := _neighbour_rules(step):
            self._rules += rules
            self.moves_text |= any(rule.behavior == "Removed" for rule in rules)
            if self.alphabet is Alphabet.BYTES and any(rule.behavior == "Removed" for rule in rules):
                raise NotCovered(f"its pre-tokenizer has a {kind} step that drops bytes")
        elif kind == "Split" and (step["behavior"], step.get("invert")) in _MATCHES_ARE_PIECES:
            self._split_by(_pattern_of(step)._replace(drops_unmatched=step["behavior"] == "Removed"))
        elif kind == "Metaspace" and self.alphabet is not Alphabet.BYTES:
            self._add_metaspace(step, later)
        elif kind == "ByteLevel" and self.alphabet is not Alphabet.BYTES:
            self._flush(Prefix(bytes([PREFIX_SPACE, ord(" ")]), " ") if step["add_prefix_space"] else None)
            if step.get("use_regex", True):
                self._split_by(SplitStep(GPT2_PATTERN))
            self.alphabet = Alphabet.BYTES
        else:
            raise NotCovered(f"its pre-tokenizer has a {kind} step that the engine lacks")

    def _add_metaspace(self, step: Step, later: list[Step]) -> None:
        """The prefix is written first, as a space, and then replaced like any other."""
        replacement, splits = step["replacement"], step.get("split", True)
        scheme = "never" if step.get("add_prefix_space") is False else step.get("prepend_scheme", "always")
        self.needs_origins |= scheme == "first" and bool(self.passes)
        self.moves_text |= replacement != " "
        content = b" " if self.moves_text else bytes([PREFIX_SPACE, ord(" ")])
        prefix = Prefix(content, " " + replacement, scheme == "first", splits and scheme == "always")
        self._flush(None if scheme == "never" else prefix)
        self._replace_spaces(replacement, later)
        if splits:
            self._rules.append(NeighbourRule(edges_of(replacement), "MergedWithNext"))

    def _split_by(self, step: SplitStep) -> None:
        self._flush()
        self.passes.append(PatternSplit(pattern_tables(step), self._respell))

    def _flush(self, prefix: Prefix | None = None) -> None:
        if self._rules or prefix:
            self.passes.append(NeighbourSplit(self._rules, self._respell, prefix))
        self._rules = []

    def _take_splitter(self, pre_tokenizer: list[Step]) -> PatternSplit | NeighbourSplit:
        """Only a pattern's splitter knows how to cut the pieces of a byte-level model into parts."""
        if not (self._is_byte_level and pre_tokenizer[-1]["type"] == "ByteLevel"):
            return NeighbourSplit(self._rules, self._respell)
        last = self.passes[-1] if self.passes else None
        if isinstance(last, PatternSplit):
            self.passes.pop()
            return last
        return PatternSplit(pattern_tables(SplitStep(ANY_CHARACTER + "+")), lambda table: table)


_MATCHES_ARE_PIECES = (("Isolated", False), ("Isolated", True), ("Removed", True))


def _pattern_of(step: Step) -> SplitStep:
    ((dialect, pattern),) = step["pattern"].items()
    if dialect == "String":
        return SplitStep(re.escape(pattern))
    if dialect == "Regex" and pattern.endswith("$") and not pattern.endswith("\\$"):
        pattern = pattern[:-1] + r"(?=\n|\z)"  # to `tokenizers` it is the end of any line
    return SplitStep(pattern, dialect)


def _neighbour_rules(step: Step) -> list[NeighbourRule]:
    """None for a step that looks further than at single characters."""
    match step:
        case {"type": "WhitespaceSplit"}:
            return [_NO_WHITE_SPACE]
        case {"type": "Whitespace"}:
            return [_NO_WHITE_SPACE, NeighbourRule(probing.word_characters(), "Contiguous")]
        case {"type": "BertPreTokenizer"}:
            return [_NO_WHITE_SPACE, NeighbourRule(probing.punctuation(), "Isolated")]
        case {"type": "Punctuation"}:
            return [NeighbourRule(probing.punctuation(), step.get("behavior", "Isolated"))]
        case {"type": "Digits", "individual_digits": individual}:
            return [NeighbourRule(probing.digits(), "Isolated" if individual else "Contiguous")]
        case {"type": "CharDelimiterSplit", "delimiter": delimiter}:
            return [NeighbourRule(edges_of(delimiter), "Removed")]
        case {"type": "Split", "pattern": {"String": text}, "invert": False} if len(text) == 1:
            return [NeighbourRule(edges_of(text), step["behavior"])]
    return []


def _works_on_spaced(step: Step) -> bool:
    """Whether a step can run on text in which a space stands for "▁". It must not make a real one."""
    if step["type"] == "Metaspace":
        return step["replacement"] == METASPACE
    return " " not in step["prepend"] if step["type"] == "Prepend" else bool(_neighbour_rules(step))
