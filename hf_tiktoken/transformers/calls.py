"""`EngineCalls`: the stock class, with its encoding, padding and decoding done by an Encoder.

Whatever is unusual is passed on to the stock method. `BackendState` keeps the Encoder in step with edits,
`call_plan.py` reads a call's options, and `batch` lays out its rows.
"""

import functools
import inspect
import warnings
from collections.abc import Callable, Iterable, Sequence
from types import SimpleNamespace
from typing import Any, Self, TypeVar, cast, overload

import tokenizers
from tokenizers import Tokenizer
from transformers.tokenization_utils_base import BatchEncoding, PreTrainedTokenizerBase
from transformers.tokenization_utils_tokenizers import TokenizersBackend

from hf_tiktoken._support.lazy import lazy
from hf_tiktoken._support.tokens import lengths_of
from hf_tiktoken.convert import live
from hf_tiktoken.convert.probes import probes_work
from hf_tiktoken.engine.backend_state import BackendState
from hf_tiktoken.engine.coverage import EngineStatus
from hf_tiktoken.engine.decoding import ListDecoder
from hf_tiktoken.engine.encoder import Encoder
from hf_tiktoken.engine.opening import foreign_state, roles_of
from hf_tiktoken.engine.template import read_template
from hf_tiktoken.engine.tokens import Allowed
from hf_tiktoken.transformers.batch.id_rows import decode_other_shapes, is_rows, pad_to_tensors
from hf_tiktoken.transformers.batch.inputs import read_inputs
from hf_tiktoken.transformers.batch.layout import DeferredLayout, Layout
from hf_tiktoken.transformers.batch.outputs import COLUMNS, build_batch, build_row, new_batch
from hf_tiktoken.transformers.batch.rows import Rows
from hf_tiktoken.transformers.call_plan import (
    CallPlan,
    Keywords,
    allowed_by,
    allowed_tokens,
    are_usual,
    output_keys,
    read_padding,
    read_plan,
    with_strategies,
)

BYPASSED_HOOKS = {
    "__call__": ("_encode_plus", "_get_padding_truncation_strategies", "_switch_to_input_mode"),
    "_encode_plus": (
        "_convert_encoding",
        "set_truncation_and_padding",
        "_eventual_warn_about_too_long_sequence",
    ),
    "decode": ("_decode",),
    "batch_decode": ("decode",),
    "pad": ("_pad", "_get_padding_truncation_strategies"),
}
"""For each stock method that we replace, the methods that it would call. If one is overridden, it runs."""
_HIDDEN_METHODS = {
    "__call__": ("__call__", "encode", "tokenize"),
    "_encode_plus": ("_encode_plus",),
    "decode": ("decode", "_decode"),
    "batch_decode": ("batch_decode",),
    "pad": ("pad",),
}
"""The stock methods that ours hide. If a program has patched one on the stock class itself, it runs too."""

_STOCK_MODULES = (TokenizersBackend.__module__, PreTrainedTokenizerBase.__module__)
_STOCK_READERS = (
    *("vocab_size", "get_vocab", "added_tokens_decoder", "convert_ids_to_tokens", "convert_tokens_to_string"),
    *("_convert_id_to_token", "_encode_without_added_tokens", "_decode", "_save_pretrained"),
)
"""Stock methods that neither edit the backend nor keep it, so that their use of it is no handing out."""
_WITHOUT_SPECIAL_TOKENS = {"add_special_tokens": False}
_USUAL_KEYS = ["input_ids", "attention_mask"]
_FEW_TEXTS, _MAX_PLANS = 8, 128
_CALLS_BETWEEN_EDITS, _SHORT_BETWEEN_EDITS = 4, 2000

_NO_STATE = cast(BackendState, SimpleNamespace(settled_version=None))
"""An empty cache's state, which is never current. Having one spares each call a test."""

Method = TypeVar("Method", bound=Callable[..., Any])


def _documented_as(stock_method: Callable[..., Any]) -> Callable[[Method], Method]:
    """Give an override the stock method's docstring and signature, which other libraries inspect."""
    return functools.wraps(stock_method)  # type: ignore[return-value]


@functools.lru_cache(maxsize=128)
def _is_foreign(method: object) -> bool:
    home = getattr(method, "__globals__", {}).get("__name__", "")
    return method is not None and home not in _STOCK_MODULES and not home.startswith(__package__)


class CallCache:
    """What calls have derived from one version of the backend, and from the tokenizer's attributes."""

    def __init__(
        self,
        state: BackendState | None = None,
        version: object = None,
        encoder: Encoder | None = None,
        after_new_tokens: bool = False,
    ) -> None:
        """Without a state it is empty, and the next call replaces it."""
        self.state = state or _NO_STATE
        self.encoder = cast(Encoder, encoder)
        self.version = version or object()
        self.plans: dict[object, CallPlan | None] = {}
        """By the keywords that they were read from."""
        self.list_decoders: Sequence[ListDecoder] | None = None
        self.after_new_tokens = after_new_tokens
        """Whether tokens have been added since an attribute was last set."""
        self.calls_to_skip = 0
        """How many more short calls may go to the backend, before it is worth making an Encoder."""

    template = lazy(lambda self: read_template(self.encoder.spec.post_processor))

    def __reduce__(self) -> tuple[object, ...]:
        """Copies start empty, so that a used tokenizer hashes like a new one."""
        return CallCache, ()


class EngineCalls(TokenizersBackend):
    """What `TiktokenTokenizer` and `speed_up`'s tokenizers share."""

    engine = "auto"
    word_separator = ""
    _call_cache = CallCache()

    # The backend, and who has it.

    @property  # type: ignore[override]
    def _tokenizer(self) -> Tokenizer:
        held = self.__dict__.get("_lent_backend") or self.__dict__.get("_tokenizer")
        return held.hand_out() if type(held) is BackendState else held  # type: ignore[return-value]

    @_tokenizer.setter
    def _tokenizer(self, backend: object) -> None:
        if (state := self._state) and backend is state.shell:
            return
        self.__dict__["_tokenizer"] = BackendState(backend) if type(backend) is Tokenizer else backend
        if state := self._state:
            state.hand_out()

    @property
    def _state(self) -> BackendState | None:
        """None if another library, such as fastokens, has put an imitation in the backend's place."""
        held = self.__dict__.get("_tokenizer")
        return held if type(held) is BackendState else None

    @property
    def _backend(self) -> Tokenizer:
        """The backend, for this package's own methods. After an edit they call `_announce_edit`."""
        return state.backend if (state := self._state) else self._tokenizer

    def _announce_edit(self) -> None:
        self.__dict__["_call_cache"] = CallCache()
        if state := self._state:
            state.announce_edit()

    def _lending(self, backend: Tokenizer | None = None) -> Self:
        """A stand-in for `self` in a stock method, whose use of `backend`, or of ours, hands nothing out."""
        state, stand_in = self._state, object.__new__(type(self))
        lent = backend or self.__dict__.get("_lent_backend") or (state and state.backend)
        stand_in.__dict__.update(self.__dict__, _lent_backend=lent)
        return stand_in

    def __setattr__(self, name: str, value: object) -> None:
        super().__setattr__(name, value)
        self._announce_edit()

    def __delattr__(self, name: str) -> None:
        super().__delattr__(name)
        self._announce_edit()

    def __len__(self) -> int:
        return state.n_tokens() if (state := self._state) else super().__len__()

    def num_special_tokens_to_add(self, pair: bool = False) -> int:
        return (state.shell if (state := self._state) else self._tokenizer).num_special_tokens_to_add(pair)

    def _convert_token_to_id_with_added_voc(self, token: str) -> int:
        id_ = (self._state or self._tokenizer).token_to_id(token)
        return self.unk_token_id if id_ is None else id_

    def _add_tokens(self, new_tokens: list[Any], special_tokens: bool = False) -> int:
        backend, earlier = self._backend, self._call_cache
        try:
            return (backend.add_special_tokens if special_tokens else backend.add_tokens)(new_tokens)
        finally:
            self._announce_edit()
            self._call_cache.after_new_tokens = True
            self._call_cache.calls_to_skip = _CALLS_BETWEEN_EDITS if earlier.after_new_tokens else 0

    def update_post_processor(self) -> None:
        stand_in = self._lending(self._backend)
        TokenizersBackend.update_post_processor(stand_in)
        # It turns off a marker for which there is no token.
        vars(self).update(
            {k: v for k, v in vars(stand_in).items() if k in ("_add_bos_token", "_add_eos_token")}
        )
        self._announce_edit()

    # The Encoder.

    def _current(self) -> CallCache | None:
        """The cache, brought up to date. None if only the stock methods can serve the backend."""
        cache = self._call_cache
        if cache.state.settled_version is cache.version:
            return cache
        state = self._state
        if state is None or (state.is_handed_out and not probes_work()):
            return None
        state.refresh()
        if state.obstacle:
            return None
        if cache.version is not (version := state.version):
            encoder = state.encoder(self.name_or_path, roles_of(self), self.engine != "tokenizers")
            cache = self.__dict__["_call_cache"] = CallCache(state, version, encoder, cache.after_new_tokens)
            if self.engine == "compiled":
                self._warn_unless_running()
        return cache

    def _warn_unless_running(self) -> None:
        reason = self.engine_status().reason
        if reason and not self.deprecation_warnings.get(reason):
            self.deprecation_warnings[reason] = True
            warnings.warn(f'engine="compiled" cannot run, since {reason}.', stacklevel=4)

    def _encoder(self, exact: bool = True) -> Encoder:
        """What `open_encoder` gives for this tokenizer. Unless it must be `exact`, that never fails."""
        if cache := self._current():
            return cache.encoder
        state = self._state or foreign_state(self._tokenizer)
        if exact:
            state.refuse_obstacle()
        return state.encoder(self.name_or_path, roles_of(self))

    def engine_status(self) -> EngineStatus:
        """Say whether the compiled engine serves this tokenizer's calls.

        Returns:
            `.running`, and if that is False the `.reason`. Results are the same either way.

        Example:
            >>> from hf_tiktoken import load
            >>> load("gpt2", engine="tokenizers").engine_status().running
            False
        """
        cache, state = self._current(), self._state
        if state is None:
            return EngineStatus(False, "its backend is not one of `tokenizers`")
        if cache is None:
            return EngineStatus(
                False, state.obstacle or "this release of `tokenizers` hides edits to a backend"
            )
        if hook := self._overridden("_encode_plus"):
            return EngineStatus(False, f"its class overrides {hook}")
        if cache.encoder.status.running and cache.template is None:
            return EngineStatus(False, "its post-processor does more than trim offsets and then add tokens")
        return cache.encoder.status

    def _overridden(self, method: str) -> str | None:
        """A step that our `method` would skip, and that comes neither from transformers nor from us."""
        for name in BYPASSED_HOOKS[method]:
            if name in self.__dict__ or _is_foreign(getattr(type(self), name, None)):
                return name
        for name in _HIDDEN_METHODS[method]:
            if _is_foreign(getattr(TokenizersBackend, name)):
                return name
        return None

    # Encoding.

    @_documented_as(TokenizersBackend.__call__)
    def __call__(self, text: Any = None, text_pair: Any = None, *args: Any, **kwargs: Any) -> BatchEncoding:
        plan = None if text is None or args else self._usual_plan(kwargs)
        if plan is None or plan.input_names != self.model_input_names:
            if not (args or kwargs) and (row := self._row_between_edits(text, text_pair)) is not None:
                return BatchEncoding({key: getattr(row, COLUMNS[key]) for key in output_keys(self, {})}, row)
            return super().__call__(text, text_pair, *args, **kwargs)
        ids = plan.short_row(text) if text_pair is None else None
        if ids is None:
            if text_pair is None and (both := plan.short_row_with_offsets(text)):
                layout = DeferredLayout(plan.encoder, [text], plan.allowed, plan.row_format)
                return build_row(layout, plan.keys, *both)
            batch = _few_short_rows(plan, text) if type(text) is list and text_pair is None else None
            return batch or self._encode_with(plan, text, text_pair)
        layout = DeferredLayout(plan.encoder, [text], plan.allowed, plan.row_format)
        if plan.keys == _USUAL_KEYS:
            return new_batch({"input_ids": ids, "attention_mask": [1] * len(ids)}, Rows(layout, 1), 1)
        return build_row(layout, plan.keys, ids)

    @overload
    def encode(
        self, text: Any, text_pair: Any = None, *args: Any, return_tensors: None = None, **kwargs: Any
    ) -> list[int]: ...
    @overload
    def encode(
        self, text: Any, text_pair: Any = None, *args: Any, return_tensors: str, **kwargs: Any
    ) -> Any: ...
    @_documented_as(TokenizersBackend.encode)
    def encode(self, text: Any, text_pair: Any = None, *args: Any, **kwargs: Any) -> Any:
        if args or (plan := self._usual_plan(kwargs)) is None:
            if not (args or kwargs) and (row := self._row_between_edits(text, text_pair)) is not None:
                return row.ids
            return super().encode(text, text_pair, *args, **kwargs)
        ids = plan.short_row(text) if text_pair is None else None
        if ids is None:
            return self._encode_with(plan._replace(keys=["input_ids"]), text, text_pair)["input_ids"]
        return ids

    @_documented_as(TokenizersBackend.tokenize)
    def tokenize(self, text: str, *args: Any, **kwargs: Any) -> list[str]:
        is_plain = type(text) is str and not (args or kwargs)
        if is_plain and (plan := self._usual_plan(_WITHOUT_SPECIAL_TOKENS)) and not plan.needs_stock:
            tokens = plan.encoder.encode([text], plan.allowed)
            if len(tokens.ids) <= self.model_max_length and not tokens.had_surrogates:
                return tokens.spellings.tolist()
        return super().tokenize(text, *args, **kwargs)

    def _call_for_offsets(self, texts: Any, pairs: Any = None, **options: Any) -> BatchEncoding:
        """A call whose rows' offsets will be read. Asking for them would also make lists of them."""
        plan = self._usual_plan(options) if type(self).__call__ is EngineCalls.__call__ else None
        if plan is None or plan.input_names != self.model_input_names:
            return self(texts, pairs, **options)
        return self._encode_with(plan._replace(reads_offsets=True), texts, pairs)

    def _usual_plan(self, given: Keywords) -> CallPlan | None:
        """The plan for these keywords of `__call__`; None unless all are usual ones.

        Reading them takes longer than encoding a sentence, so plans are kept until the tokenizer changes.
        """
        cache: Any = self._call_cache
        if cache.state.settled_version is not cache.version and (
            (cache.calls_to_skip and not given) or (cache := self._current()) is None
        ):
            return None
        key = (*given.items(), *map(type, given.values())) if given else None
        try:
            plan = cache.plans[key]
        except TypeError:  # such as a set of allowed special tokens
            return None
        except KeyError:
            if not are_usual(given):
                return None
            if len(cache.plans) >= _MAX_PLANS:
                cache.plans.clear()
            is_ours = not self._overridden("__call__")
            plan = cache.plans[key] = (
                self._read_plan(cache, with_strategies(self, given)) if is_ours else None
            )
        if plan and plan.call_state and plan.call_state is not cache.state.written:
            cache.state.write(plan.call_state)
        return plan

    def _read_plan(self, cache: CallCache, given: Keywords) -> CallPlan | None:
        """From the keywords of `_encode_plus`. None leaves the call to the stock method."""
        return (
            None
            if self._overridden("_encode_plus")
            else read_plan(self, cache.encoder, cache.template, given)
        )

    def _row_between_edits(self, text: object, text_pair: object) -> tokenizers.Encoding | None:
        """Some programs add a token before each call. The backend answers sooner than a new Encoder could."""
        cache, state = self._call_cache, self._state
        if not (cache.calls_to_skip and state and text_pair is None and type(text) is str):
            return None
        cache.calls_to_skip -= 1
        if (
            len(text) > _SHORT_BETWEEN_EDITS
            or self._overridden("__call__")
            or self._overridden("_encode_plus")
        ):
            return None
        if live.call_state(state.backend) != (None, None, self.split_special_tokens):
            return None
        try:
            row = state.backend.encode(text)
        except TypeError:  # a surrogate
            return None
        return row if len(row) <= self.model_max_length else None

    def _encode_plus(self, text: Any, text_pair: Any = None, **given: Any) -> BatchEncoding:  # type: ignore[override]
        cache = self._current()
        plan = self._read_plan(cache, given) if cache else None
        if cache is None or plan is None:
            return self._encode_as_stock(text, text_pair, given)
        if plan.call_state:
            cache.state.write(plan.call_state)
        return self._encode_with(plan, text, text_pair)

    def _encode_with(self, plan: CallPlan, text: object, text_pair: object) -> BatchEncoding:
        # Without the engine, arrays would cost one plain text more than they save.
        is_one_text = type(text) is str and text_pair is None and len(text) <= plan.longest_row
        if plan.needs_stock or (is_one_text and not plan.encoder.status.running):
            return self._encode_as_stock(text, text_pair, plan.given)
        return self._lay_out(plan, text, text_pair)

    def _lay_out(self, plan: CallPlan, text: object, text_pair: object) -> BatchEncoding:
        """The general path: tokens as flat arrays, and then their layout in rows."""
        texts, grouping, is_batch = read_inputs(text, text_pair, plan.separator)
        tokens = plan.encoder.encode(texts, self._allowed_in(texts, plan.given), plan.reads_offsets)
        layout = Layout(tokens, plan.row_format, grouping)
        if plan.warns_of_length and self.model_max_length < layout.row_starts.item(-1):
            longest = range(lengths_of(layout.row_starts).max())
            self._eventual_warn_about_too_long_sequence(longest, None, True)  # type: ignore[arg-type]
        if is_batch or plan.tensor_type is not None or plan.row_format.overflow:
            return build_batch(layout, plan.keys, plan.tensor_type)
        return build_row(layout, plan.keys)

    def _allowed_in(self, texts: Sequence[str], given: Keywords) -> Allowed:
        """The special tokens to match. tiktoken's two options win over `split_special_tokens`."""
        allowed, disallowed = given.get("allowed_special"), given.get("disallowed_special")
        if allowed is None and disallowed is None:
            return allowed_by(self, given.get("split_special_tokens"))
        return allowed_tokens(texts, self._encoder(exact=False).special_tokens, allowed, disallowed)

    def _encode_as_stock(self, text: object, text_pair: object, given: Keywords) -> BatchEncoding:
        """The stock method, which writes the call's options to the backend."""
        if state := self._state:
            state.written = None
        return self._run_stock(self._backend, [text, text_pair], given)

    def _run_stock(self, backend: Tokenizer, texts: Iterable[Any], given: Keywords) -> BatchEncoding:
        if given.get("return_overflowing_tokens") and tokenizers.__version__ == "0.23.2":
            raise ValueError("tokenizers 0.23.2 would drop some of this call's windows. Install a later one.")
        # An override may keep the backend or set attributes, so it gets the real tokenizer.
        caller = self if self._overridden("_encode_plus") else self._lending(backend)
        return TokenizersBackend._encode_plus(
            caller, **dict(zip(("text", "text_pair"), texts, strict=False)), **given
        )

    if "sanitize_control_tokens" not in inspect.signature(TokenizersBackend.apply_chat_template).parameters:

        @_documented_as(TokenizersBackend.apply_chat_template)
        def apply_chat_template(self, *args: Any, **kwargs: Any) -> Any:
            if kwargs.get("sanitize_control_tokens", self.init_kwargs.get("sanitize_control_tokens")):
                raise ValueError(
                    "This release of transformers ignores sanitize_control_tokens, so a message could hold "
                    "control tokens. Upgrade transformers, or use hf_tiktoken.corpus.ChatEncoder."
                )
            return super().apply_chat_template(*args, **kwargs)

    # Padding and decoding.

    @_documented_as(TokenizersBackend.pad)
    def pad(
        self,
        encoded_inputs: Any,
        padding: Any = True,
        max_length: int | None = None,
        pad_to_multiple_of: int | None = None,
        padding_side: str | None = None,
        return_attention_mask: bool | None = None,
        return_tensors: Any = None,
        verbose: bool = True,
    ) -> BatchEncoding:
        is_usual = self.model_input_names[0] == "input_ids" and not self._overridden("pad")
        if is_usual and return_tensors in ("np", "pt") and pad_to_multiple_of != 0:
            given = with_strategies(self, {"padding": padding, "max_length": max_length, "verbose": verbose})
            given |= {"pad_to_multiple_of": pad_to_multiple_of, "padding_side": padding_side}
            try:
                settings = read_padding(self, given)
            except ValueError:  # the stock method has its own answer to a bad side or length
                settings = None
            with_mask = "attention_mask" in output_keys(
                self, {"return_attention_mask": return_attention_mask}
            )
            if settings and (batch := pad_to_tensors(encoded_inputs, settings, with_mask, return_tensors)):
                return batch
        options = padding, max_length, pad_to_multiple_of, padding_side, return_attention_mask, return_tensors
        return super().pad(encoded_inputs, *options, verbose)

    @overload
    def decode(self, token_ids: int | list[int], skip_special_tokens: bool = False, **kwargs: Any) -> str: ...
    @overload
    def decode(
        self, token_ids: list[list[int]], skip_special_tokens: bool = False, **kwargs: Any
    ) -> list[str]: ...
    @overload
    def decode(self, token_ids: Any, skip_special_tokens: bool = False, **kwargs: Any) -> Any: ...
    @_documented_as(TokenizersBackend.decode)
    def decode(self, token_ids: Any, skip_special_tokens: bool = False, **kwargs: Any) -> Any:
        if (not kwargs or _asks_for_nothing(kwargs)) and (cache := self._current()):
            decoders = cache.list_decoders
            if decoders is None:
                is_plain = not (self.clean_up_tokenization_spaces or self._overridden("decode"))
                decoders = cache.list_decoders = cache.encoder.list_decoders if is_plain else ()
            if decoders and type(skip_special_tokens) is bool:
                text = decoders[skip_special_tokens](token_ids)
                if text is None:
                    text = decode_other_shapes(cache.encoder, token_ids, skip_special_tokens)
                if text is not None:
                    return text
        return super().decode(token_ids, skip_special_tokens, **kwargs)

    @_documented_as(TokenizersBackend.batch_decode)
    def batch_decode(
        self,
        sequences: Any,
        skip_special_tokens: bool = False,
        clean_up_tokenization_spaces: bool | None = None,
        **kwargs: Any,
    ) -> list[str]:
        if self._overridden("batch_decode") or not is_rows(sequences):
            return super().batch_decode(
                sequences, skip_special_tokens, clean_up_tokenization_spaces, **kwargs
            )
        # The stock method would do the same, after copying every id.
        kwargs["clean_up_tokenization_spaces"] = clean_up_tokenization_spaces
        return self.decode(sequences, skip_special_tokens, **kwargs)


def _without_handing_out(name: str) -> object:
    """A stock method or property, run on a stand-in."""
    stock = getattr(TokenizersBackend, name)
    if isinstance(stock, property):
        return property(lambda self: stock.__get__(self._lending()), doc=stock.__doc__)

    @functools.wraps(stock)
    def method(self: EngineCalls, *args: object, **kwargs: object) -> object:
        return getattr(super(EngineCalls, self._lending()), name)(*args, **kwargs)

    return method


for _name in filter(vars(TokenizersBackend).__contains__, _STOCK_READERS):
    setattr(EngineCalls, _name, _without_handing_out(_name))


def _few_short_rows(plan: CallPlan, texts: list[str]) -> BatchEncoding | None:
    """Servers send batches of one. Arrays would cost more than encoding so few texts one by one."""
    if not 0 < len(texts) <= _FEW_TEXTS:
        return None
    layout = DeferredLayout(plan.encoder, texts.copy(), plan.allowed, plan.row_format)
    constants = {key: layout.constant(key) for key in plan.keys[1:]}
    if None in constants.values():
        return None
    rows: list[Any] = list(map(plan.short_row, texts))
    if None in rows:
        return None
    data = {"input_ids": rows}
    for key, constant in constants.items():
        data[key] = [[constant] * len(ids) for ids in rows]
    return new_batch(data, Rows(layout, len(rows)), 1)


def _asks_for_nothing(options: Keywords) -> bool:
    """Pipelines and `batch_decode` pass this one option even when they want no clean-up."""
    return options.keys() == {"clean_up_tokenization_spaces"} and not options["clean_up_tokenization_spaces"]
