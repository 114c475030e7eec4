"""`speed_up` and `patch_transformers`: the engine under tokenizers that a program already has."""

import copy
import functools
import io
import operator
import pickle
from types import NoneType
from typing import Any, SupportsIndex, TypeVar

from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors
from transformers import PreTrainedTokenizerBase
from transformers.tokenization_utils_base import BatchEncoding
from transformers.tokenization_utils_tokenizers import TokenizersBackend

from hf_tiktoken._support.patching import Patch, Restore, Undo
from hf_tiktoken.engine.backend_state import BackendState
from hf_tiktoken.engine.coverage import EngineStatus
from hf_tiktoken.transformers.batch.arrangements import StrideTooLong
from hf_tiktoken.transformers.call_plan import OWN_OPTIONS, CallPlan, Keywords, call_state_of
from hf_tiktoken.transformers.calls import CallCache, EngineCalls

AnyTokenizer = TypeVar("AnyTokenizer", bound=PreTrainedTokenizerBase)
_MANY_ITEMS = 10_000
_BACKEND_OR_PART = (
    *(Tokenizer, models.Model, normalizers.Normalizer),
    *(pre_tokenizers.PreTokenizer, processors.PostProcessor, decoders.Decoder),
)


def speed_up(tokenizer: AnyTokenizer) -> AnyTokenizer:
    """Run a transformers tokenizer on the compiled engine, with exactly its own results.

    Args:
        tokenizer: Any transformers tokenizer. It is not changed.

    Returns:
        A copy that is an instance of the same class, and also has `engine_status()`. A tokenizer that this
        package made is returned as it is.

    Raises:
        TypeError: If it is no transformers tokenizer.
        ValueError: If it was edited into a state that cannot be copied. The message says how to mend it.

    Example:
        >>> from transformers import AutoTokenizer
        >>> tok = speed_up(AutoTokenizer.from_pretrained("openai-community/gpt2"))
        >>> tok.encode("Hello world"), tok.engine_status().running
        ([15496, 995], True)
    """
    if not isinstance(tokenizer, PreTrainedTokenizerBase):
        raise TypeError(
            f"speed_up takes a transformers tokenizer, not {type(tokenizer).__name__}. "
            "For a name, a file or a tiktoken Encoding, use load."
        )
    if isinstance(tokenizer, EngineCalls | _KeepsItsIdentity):
        return tokenizer
    given_class, given = type(tokenizer), vars(tokenizer).get("_tokenizer")
    if type(given) is not Tokenizer:
        try:
            return _convert(copy.deepcopy(tokenizer), given_class)
        except (TypeError, pickle.PicklingError):  # it holds something native, such as a word segmenter
            return _convert(copy.copy(tokenizer), given_class)
    state = BackendState.of_copy(given)
    copies = {id(value): quick for value in vars(tokenizer).values() if (quick := _quick_to_pickle(value))}
    return _convert(copy.deepcopy(tokenizer, {**copies, id(given): state.backend}), given_class, state)


def patch_transformers() -> Undo:
    """Make each fast tokenizer that `from_pretrained` loads from now on a sped-up one, as `speed_up` would.

    This reaches code that loads its own, such as pipelines, processors and sentence-transformers, and also
    worker processes that are started meanwhile.

    Returns:
        A function that ends the patch, and is also a context manager. Tokenizers stay as they were loaded.

    Example:
        >>> from transformers import AutoTokenizer
        >>> with patch_transformers():
        ...     AutoTokenizer.from_pretrained("openai-community/gpt2").engine_status().running
        True
    """
    return _PATCH.start()


def _wrap_loading() -> Restore:
    earlier = vars(TokenizersBackend).get("from_pretrained")

    @functools.wraps(TokenizersBackend.from_pretrained)
    def from_pretrained(cls: type[TokenizersBackend], *args: Any, **kwargs: Any) -> object:
        load = earlier.__get__(None, cls) if earlier else super(TokenizersBackend, cls).from_pretrained
        loaded = load(*args, **kwargs)
        if isinstance(loaded, EngineCalls) or not isinstance(loaded, TokenizersBackend):
            return loaded
        # No one else has it yet, so it needs no copy.
        vars(loaded).update({k: quick for k, v in vars(loaded).items() if (quick := _quick_to_pickle(v))})
        return _convert(loaded, type(loaded))

    def restore() -> None:
        del TokenizersBackend.from_pretrained
        if earlier:
            TokenizersBackend.from_pretrained = earlier  # type: ignore[method-assign]

    TokenizersBackend.from_pretrained = classmethod(from_pretrained)  # type: ignore[method-assign,assignment]
    return restore


_PATCH = Patch(_wrap_loading, patch_transformers)


def _convert(tokenizer: Any, given_class: type, state: BackendState | None = None) -> Any:
    """Turn a tokenizer that no one else has into a sped-up one. `state` may be that of its backend."""
    tokenizer.__class__ = _subclass_of(given_class)
    if isinstance(tokenizer, _SpedUpCalls):
        backend = vars(tokenizer)["_tokenizer"]
        if type(backend) is Tokenizer:
            state = state if state and state.shell is backend else BackendState(backend)
            vars(tokenizer)["_tokenizer"] = state
            if any(isinstance(value, _BACKEND_OR_PART) for value in vars(tokenizer).values()):
                state.hand_out()  # it can be edited through that attribute
        tokenizer._current()  # now, so that no call waits for the engine and forked workers inherit it
    return tokenizer


class _QuickToPickle:
    """Models' classes keep their vocabulary and merges, which `datasets` would hash item by item."""

    def __reduce_ex__(self, protocol: object) -> tuple[object, ...]:
        pickler = pickle.Pickler(stream := io.BytesIO(), 5)
        pickler.fast = True  # otherwise the bytes depend on which equal strings are one object
        pickler.dump(self.copy())  # type: ignore[attr-defined]
        return _refill, (type(self), stream.getvalue())


class _LargeDict(_QuickToPickle, dict): ...


class _LargeList(_QuickToPickle, list): ...


def _refill(kind: type, content: bytes) -> object:
    return kind(pickle.loads(content))


def _quick_to_pickle(value: Any) -> _QuickToPickle | None:
    """An equal copy of a large dict or list of plain values; None for anything else."""
    if type(value) not in (dict, list) or len(value) < _MANY_ITEMS:
        return None
    is_dict = type(value) is dict
    if not set(map(type, value.values() if is_dict else value)) <= {str, int, float, tuple}:
        return None
    return _LargeDict(value) if is_dict else _LargeList(value)


@functools.cache
def _subclass_of(given: type) -> type:
    """Our methods come just before the stock ones, so that the given class's overrides still run first."""
    ours = _SpedUpCalls if issubclass(given, TokenizersBackend) else _KeepsItsIdentity
    bases = (ours,) if given is TokenizersBackend else (given, ours)
    # Saved folders name the class, and a model's own code is found by its module.
    namespace: Keywords = {
        "__module__": given.__module__,
        "__doc__": given.__doc__,
        # Python would add this when an instance is first copied, which changes the `datasets` hash.
        "__slotnames__": [],
        "_given": given,
        "from_pretrained": classmethod(_from_pretrained),
    }
    return type(given.__name__, bases, namespace)


def _from_pretrained(cls: Any, *args: Any, **kwargs: Any) -> Any:
    """The stock method reads a folder in another way for a subclass, so the given class has to load it."""
    return speed_up(cls._given.from_pretrained(*args, **kwargs))


def _stock_accepts(given: Keywords) -> bool:
    """False for values of options that our own class is more lenient about."""
    flags = given.get("add_special_tokens", True), given.get("is_split_into_words", False)
    max_length = given.get("max_length")
    return (
        all(type(flag) is bool for flag in flags)
        and type(given.get("split_special_tokens")) in (bool, NoneType)
        and given.get("padding_side") != ""
        and not (isinstance(max_length, int) and max_length > 2**62)
    )


class _OwnPickle:
    """Pickles as a tokenizer does by its class's own `__reduce__`. vLLM makes such classes in a function."""

    def __init__(self, given: type, reduced: Any) -> None:
        self.given, self._reduced = given, reduced

    def __reduce__(self) -> Any:
        return self._reduced


def _new_instance(sample: object) -> object:
    """An empty sped-up tokenizer. `sample` is the given class, an _OwnPickle, or what that has made."""
    kind = (
        sample if isinstance(sample, type) else sample.given if type(sample) is _OwnPickle else type(sample)
    )
    return object.__new__(_subclass_of(vars(kind).get("_given", kind)))


class _KeepsItsIdentity:
    """All that a slow tokenizer gets: its class pickles although it has the name of the given one."""

    _given: type

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        """pickle would look the class up by its name, and find the given one."""
        reduced = super().__reduce_ex__(max(operator.index(protocol), 2))
        if "_given" not in vars(type(self)):
            return reduced
        if type(self).__reduce__ is object.__reduce__:
            return _new_instance, (self._given,), *reduced[2:]
        return _new_instance, (_OwnPickle(self._given, reduced),), self.__getstate__()

    def engine_status(self) -> EngineStatus:
        return EngineStatus(False, "it is not a fast tokenizer")


class _SpedUpCalls(EngineCalls, _KeepsItsIdentity):
    """Our calls, with all of the stock class's habits: its errors, and the state that a call leaves."""

    def _read_plan(self, cache: CallCache, given: Keywords) -> CallPlan | None:
        if not _stock_accepts(given):
            return None
        try:
            plan = super()._read_plan(cache, {k: v for k, v in given.items() if k not in OWN_OPTIONS})
        except (ValueError, TypeError):  # the stock method raises its own error
            return None
        if plan is None:
            return None
        # Without the engine, rows are laid out here only if they are cut, which tokenizers 0.23.2 gets wrong.
        needs_stock = plan.needs_stock or not (plan.encoder.status.running or plan.row_format.truncation)
        return plan._replace(needs_stock=needs_stock, call_state=call_state_of(plan))

    def _lay_out(self, plan: CallPlan, text: object, text_pair: object) -> BatchEncoding:
        try:
            batch = super()._lay_out(plan, text, text_pair)
            if batch.encodings and not batch.encodings.cells.text_tokens.had_surrogates:  # type: ignore[attr-defined]
                return batch
        except StrideTooLong:  # on which the stock method would panic
            raise
        except (ValueError, TypeError):
            pass
        return self._encode_as_stock(text, text_pair, plan.given)
