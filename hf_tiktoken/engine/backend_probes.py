"""Two facts that `tokenizers` gives no public way to learn quickly: which object lies behind a wrapper, and
whether tokens have been added. Each trick here is tried out before it is relied on.
"""

import ctypes
import functools
import weakref
from collections.abc import Callable
from dataclasses import dataclass

from tokenizers import Tokenizer, models, normalizers

_ATTRIBUTE = "_hf_tiktoken_edits"
_TOKEN_EDITS = ("add_tokens", "add_special_tokens")
_MODEL_EDITS = ("train", "train_from_iterator", "__setstate__")


@dataclass
class EditCounts:
    """How often a backend's methods have changed its added tokens, and how often its model."""

    tokens: int = 0
    model: int = 0


def count_edits(backend: Tokenizer) -> EditCounts:
    """Comparing all added tokens would take longer than a call, so the methods that add them are wrapped.

    The wrappers lie in the backend's own attributes, which its copies and files leave out.
    """
    attributes = vars(backend)
    if _ATTRIBUTE not in attributes:
        reference, counts = weakref.ref(backend), EditCounts()
        for name in (*_TOKEN_EDITS, *_MODEL_EDITS):
            attributes[name] = functools.partial(_run_and_count, reference, counts, name)
        attributes[_ATTRIBUTE] = counts
    return attributes[_ATTRIBUTE]


def _run_and_count(
    reference: Callable[[], Tokenizer | None], counts: EditCounts, name: str, *args: object, **kwargs: object
) -> object:
    try:
        return getattr(Tokenizer, name)(reference(), *args, **kwargs)
    finally:
        counts.tokens += 1
        counts.model += name in _MODEL_EDITS


def model_address(model: models.Model) -> int | None:
    """Where the Rust value lies. It stands for that value only as long as a wrapper of it is kept."""
    return _pointer_in(model, 0)


def step_address(step: object) -> int | None:
    """The same for one normalizer, pre-tokenizer or decoder."""
    return _pointer_in(step, 1)


def _pointer_in(wrapper: object, field: int) -> int | None:
    return ctypes.c_void_p.from_address(id(wrapper) + object.__basicsize__ + 8 * field).value


@functools.cache
def probes_work() -> bool:
    """Whether these tricks work with the installed `tokenizers`."""
    backend = Tokenizer(models.BPE())

    def tells_apart(name: str, make: Callable[[], object], address: Callable[..., int | None]) -> bool:
        first, second, addresses = make(), make(), []
        for value in (first, second, first):
            setattr(backend, name, value)
            addresses.append(address(getattr(backend, name)))
        return addresses[0] == addresses[2] != addresses[1]

    try:
        counts = count_edits(backend)
        backend.add_tokens(["a"])
        return (
            counts.tokens == 1
            and tells_apart("model", models.BPE, model_address)
            and tells_apart("normalizer", normalizers.NFC, step_address)
        )
    except (TypeError, AttributeError):
        return False
