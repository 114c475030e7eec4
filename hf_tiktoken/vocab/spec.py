"""`Spec`: the complete, frozen description of a tokenizer, whatever it was made from.

`Vocabulary` is the smaller description that tiktoken has of one.
"""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

from hf_tiktoken._support.lazy import lazy

if TYPE_CHECKING:
    import tiktoken

MAX_ID = 2**21 - 1
MAX_TOKEN_BYTES = 1024
# Names for ids that a vocabulary leaves out, since `tokenizers` would renumber the ids after a gap.
# No piece of text can match one: they hold a raw space, which a byte-level vocabulary spells as "Ġ".
UNASSIGNED = "<|unassigned {}|>"
PADDING = "<|padding {}|>"

JsonObject = dict[str, Any]
"""An object parsed from someone's file, which can hold values of any shape."""
Step = Mapping[str, Any]
"""One normalizer, pre-tokenizer, post-processor or decoder, as tokenizer.json writes it."""


class AddedToken(NamedTuple):
    """A token that is matched in the text before it is split. The flags mean what they do in `tokenizers`."""

    content: str
    id: int
    special: bool = True
    normalized: bool = False
    lstrip: bool = False
    rstrip: bool = False
    single_word: bool = False


@dataclass(frozen=True)
class RankModel:
    """A tiktoken vocabulary. Parsing one takes longer than most jobs, so it waits until `ranks` is read."""

    digest: str
    """Equal digests mean equal ranks. The engine finds its cached tables by it."""
    read: Callable[[], dict[bytes, int]] = field(repr=False, compare=False)

    ranks = lazy(lambda self: self.read())


@dataclass(frozen=True)
class SavedModel:
    """The "model" object of a tokenizer.json, of any type. `read` parses it anew each time."""

    digest: str
    """Equal digests mean equal models. The engine finds its cached tables by it."""
    read: Callable[[], JsonObject] = field(repr=False, compare=False)
    text: bytes | None = field(default=None, repr=False, compare=False)
    """The object's JSON where it is at hand, which `tokenizers` reads faster than Python can parse it."""


@dataclass(frozen=True)
class Spec:
    """Each component is a tuple of steps in the order in which they run, with sequences flattened.

    A pattern that is written for tiktoken stands in a Split step as `{"pattern": {"Tiktoken": ...}}`, where
    tokenizer.json would have `{"Regex": ...}`. `convert` translates it.
    """

    name: str
    model: RankModel | SavedModel
    normalizer: tuple[Step, ...] = ()
    pre_tokenizer: tuple[Step, ...] = ()
    post_processor: tuple[Step, ...] = ()
    """The template of BOS and EOS, and the trimming of offsets."""
    decoder: tuple[Step, ...] = ()
    added_tokens: tuple[AddedToken, ...] = field(default=(), repr=False)
    """In order of id."""
    roles: Mapping[str, str] = field(default_factory=dict)
    """Special tokens by their transformers name, such as `eos_token`."""
    settings: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """The rest of the tokenizer's configuration, such as `chat_template` and `model_max_length`."""
    saved_call: Mapping[str, Step] = field(default_factory=dict, repr=False)
    """The "truncation" and "padding" of a tokenizer.json that has them. Only the class looks at these."""
    class_name: str = ""
    """The model's own tokenizer class, such as "xlmroberta", which decides what some options mean."""
    assumption: str = ""
    """What was taken for granted because the source did not say, as a sentence for the user."""
    ranks_assumed: bool = False
    """Whether the vocabulary itself was assumed, as for an unpublished model. Counts are estimates."""

    def warn_of_assumption(self) -> None:
        """Call this from a helper of a public function: the warning points at that function's caller."""
        if self.assumption:
            warnings.warn(f"{self.assumption}.", stacklevel=4)

    def with_roles(self, roles: Mapping[str, str]) -> "Spec":
        """A copy that also has these `roles`. As in transformers, an added token with a role is special."""
        named = set(roles.values())
        added = (
            token._replace(special=True) if token.content in named else token for token in self.added_tokens
        )
        return replace(self, roles={**self.roles, **roles}, added_tokens=tuple(added))


@dataclass(frozen=True)
class Vocabulary:
    """The arguments of a `tiktoken.Encoding`, and whether its callers normalize text to NFC first."""

    name: str
    ranks: dict[bytes, int] = field(repr=False)
    pattern: str
    special_tokens: Mapping[str, int] = field(default_factory=dict, repr=False)
    nfc: bool = False

    def to_tiktoken(self) -> "tiktoken.Encoding":
        import tiktoken

        specials = dict(self.special_tokens)
        return tiktoken.Encoding(
            self.name, pat_str=self.pattern, mergeable_ranks=self.ranks, special_tokens=specials
        )
