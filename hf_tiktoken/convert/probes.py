"""Quick ways to tell whether a live backend has been edited.

`tokenizers` has no public way to say which object lies behind a wrapper, nor a quick one to say whether
tokens have been added. The tricks for those two are here, and are tried out before they are relied on.
"""

import ctypes
import functools
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from inspect import isgetsetdescriptor
from operator import attrgetter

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


def settings_reader(model: models.Model) -> Callable[[models.Model], object]:
    """Reads all that can be set on a model of this kind, such as its dropout."""
    names = (name for name, value in vars(type(model)).items() if isgetsetdescriptor(value))
    return attrgetter("__class__", *names)


def step_facts(backend: Tokenizer) -> tuple[object, ...]:
    """Differs after any edit to a step. The post-processor's item comes last."""
    normalizer = backend.normalizer
    return (
        _members_facts(normalizer) if type(normalizer) is normalizers.Sequence else _facts_of(normalizer),
        _facts_of(backend.pre_tokenizer),
        _facts_of(backend.decoder),
        _facts_of(backend.post_processor),
    )


def _facts_of(step: object) -> object:
    """Getters return fresh wrappers, so their identity says nothing."""
    if step is None:
        return None
    if type(step) is normalizers.Precompiled:  # it cannot be edited, and its state is large
        return step_address(step)
    try:
        return step.__getstate__()
    except Exception:
        # A step that is written in Python has no state to read. The fallback runs the very same object, so
        # all that matters is whether another has taken its place.
        return _members_facts(step) if type(step).__name__ == "Sequence" else step_address(step)


def _members_facts(sequence: object) -> object:
    return tuple(map(_facts_of, sequence))  # type: ignore[call-overload]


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
