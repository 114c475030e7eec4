"""Reading and copying a live `tokenizers.Tokenizer`, with the state that its JSON would lose.

After an edit, a backend can differ from what it saves. Its added tokens keep their ids under a new model,
though loading would renumber them, and a token that was once special stays so, though it no longer says so.
"""

import json
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple

from hf_tiktoken._support.lazy import lazy
from hf_tiktoken.convert import components
from hf_tiktoken.convert.backend import build_backend, split_steps
from hf_tiktoken.vocab.spec import AddedToken, RankModel, SavedModel, Spec

if TYPE_CHECKING:
    from tokenizers import Tokenizer
    from tokenizers.models import Model

STEP_NAMES = ("normalizer", "pre_tokenizer", "post_processor", "decoder")
_CUSTOM = {"type": "Custom"}
_MAX_BACKENDS = 8


class CallState(NamedTuple):
    """What a call of the stock class leaves in its backend. The first two are as the backend gives them."""

    truncation: dict[str, Any] | None
    padding: dict[str, Any] | None
    splits_special_tokens: bool


def call_state(backend: "Tokenizer") -> CallState:
    return CallState(backend.truncation, backend.padding, backend.encode_special_tokens)


def set_call_state(backend: "Tokenizer", wanted: CallState) -> None:
    """Only what differs is written, since a write fails while another thread encodes."""
    truncation, padding, splits = wanted
    if backend.truncation != truncation:
        backend.enable_truncation(**truncation) if truncation else backend.no_truncation()
    if backend.padding != padding:
        backend.enable_padding(**padding) if padding else backend.no_padding()
    if backend.encode_special_tokens != splits:
        backend.encode_special_tokens = splits


class LiveModel(SavedModel):
    """JSON that a live model wrote. Its Unigram scores are exact as written, which a file's may not be."""


def listed_tokens(backend: "Tokenizer") -> tuple[AddedToken, ...]:
    """The added tokens as the backend lists and saves them."""
    return tuple(
        AddedToken(t.content, id_, t.special, t.normalized, t.lstrip, t.rstrip, t.single_word)
        for id_, t in sorted(backend.get_added_tokens_decoder().items())
    )


def acting_tokens(backend: "Tokenizer") -> tuple[AddedToken, ...]:
    """The added tokens as they act. Trials find those that are special without saying so."""

    def any_is_skipped(tokens: list[AddedToken]) -> bool:
        ids = [token.id for token in tokens] * 3  # a decoder may strip the ends
        return backend.decode(ids, True) != backend.decode(ids, False)

    def any_is_split(tokens: list[AddedToken]) -> bool:
        # Alone, a name may be a word of the model's, which gets the same id whether it is matched or not.
        text = " ".join(f"{token.content} {token.content * 2}" for token in tokens)
        found, left = [], call_state(backend)
        try:
            for splits in (False, True):
                set_call_state(backend, CallState(None, None, splits))
                row = backend.encode(text, add_special_tokens=False)
                found.append(set(zip(row.ids, row.offsets, strict=True)))
        finally:
            set_call_state(backend, left)
        return not {id_ for id_, _ in found[0] - found[1]}.isdisjoint(token.id for token in tokens)

    listed = listed_tokens(backend)
    as_given: list[AddedToken] = []
    rewritten: list[AddedToken] = []  # by the normalizer, and then decoding never skips them
    for token in (token for token in listed if not token.special):
        (as_given if backend.id_to_token(token.id) == token.content else rewritten).append(token)
    special = {
        token.id
        for tokens, shows in ((as_given, any_is_skipped), (rewritten, any_is_split))
        if tokens and shows(tokens)
        for token in tokens
        if shows([token])
    }
    return tuple(token._replace(special=True) if token.id in special else token for token in listed)


def with_allowed(tokens: Iterable[AddedToken], allowed: Container[str]) -> list[AddedToken]:
    """`encode_special_tokens` turns off every special token, so those that are allowed pass as ordinary."""
    return [token._replace(special=False) if token.content in allowed else token for token in tokens]


def has_stale_tokens(backend: "Tokenizer", tokens: Iterable[AddedToken]) -> bool:
    """Whether an added token is still held as an earlier normalizer wrote it. No copy can act like that."""
    normalize = backend.normalizer.normalize_str if backend.normalizer is not None else str
    return any(
        backend.id_to_token(token.id) != (normalize(token.content) if token.normalized else token.content)
        for token in tokens
    )


def read_spec(backend: "Tokenizer", model: RankModel | SavedModel, added: tuple[AddedToken, ...]) -> Spec:
    normalizer, pre_tokenizer, post_processor, decoder = (
        tuple(components.steps(getattr(backend, name))) for name in STEP_NAMES
    )
    return Spec("", model, normalizer, pre_tokenizer, post_processor, decoder, added)


def add_tokens(backend: "Tokenizer", tokens: Iterable[AddedToken]) -> None:
    """Each gets the id that the model has for it, or else the next one."""
    from tokenizers import AddedToken as BackendToken

    flags = ("special", "normalized", "lstrip", "rstrip", "single_word")
    backend.add_tokens(
        [BackendToken(t.content, **{flag: getattr(t, flag) for flag in flags}) for t in tokens]
    )


def tokens_after_loading(backend: "Tokenizer") -> tuple[tuple[AddedToken, ...], int]:
    """The added tokens that the backend would have once saved and loaded, and its number of tokens."""
    reloaded = type(backend)(backend.model)
    add_tokens(reloaded, listed_tokens(backend))
    return listed_tokens(reloaded), reloaded.get_vocab_size(True)


def assemble(model: "Model", steps: Mapping[str, object], *token_lists: Sequence[AddedToken]) -> "Tokenizer":
    """A backend that shares `model` and `steps`, and whose added tokens have the very ids that they name.

    `steps` are components by the names in STEP_NAMES. The lists of tokens are added one after another.
    """
    from tokenizers import Tokenizer
    from tokenizers.models import WordLevel

    # A token is added with the id that the model has for it, and keeps it when the model is replaced.
    backend = Tokenizer(WordLevel({token.content: token.id for tokens in token_lists for token in tokens}))
    for name, step in steps.items():
        setattr(backend, name, step)
    for tokens in token_lists:
        add_tokens(backend, tokens)
    backend.model = model
    return backend


def steps_of(backend: "Tokenizer") -> dict[str, object]:
    return {name: getattr(backend, name) for name in STEP_NAMES}


def custom_steps(backend: "Tokenizer") -> dict[str, object]:
    """The components that hold a step written in Python. They cannot be copied, only shared."""
    return {name: step for name, step in steps_of(backend).items() if _CUSTOM in components.steps(step)}


def twin_of(backend: "Tokenizer", steps: Mapping[str, object]) -> "Tokenizer":
    """A backend with `steps` that shares the model of `backend`, and is like it in all else."""
    listed = listed_tokens(backend)
    twin = assemble(backend.model, steps, list(set(acting_tokens(backend)).difference(listed)), listed)
    set_call_state(twin, call_state(backend))
    return twin


def exact_model(text: bytes) -> "Model":
    """From the JSON of the "model" object in a tokenizer.json."""
    from tokenizers import Tokenizer
    from tokenizers.models import Unigram

    if not text.startswith(b'{"type":"Unigram"'):
        return Tokenizer.from_buffer(b"".join([b'{"model":', text, b"}"])).model
    # `tokenizers` now and then misreads a score's last digit, and so breaks a tie wrongly.
    saved = json.loads(text)
    return Unigram(list(map(tuple, saved["vocab"])), saved["unk_id"], saved["byte_fallback"])


def saved_steps(steps: Mapping[str, object]) -> dict[str, Any]:
    """Components as tokenizer.json writes them."""
    return {name: json.loads(step.__getstate__()) for name, step in steps.items() if step is not None}  # type: ignore[arg-type]


def copied_steps(backend: "Tokenizer") -> dict[str, object]:
    """Components that are edited apart from the backend's, except those that are written in Python."""
    shared = custom_steps(backend)
    return steps_of(components.parse(saved_steps(steps_of(backend) | dict.fromkeys(shared)))) | shared


class SharedParts:
    """What a Spec's backends take from the live one, since building it again is slow or impossible.

    Args:
        backend: Its model and its steps that are written in Python are kept.
        is_intact: Says whether that model is still as it was. Once it is not, the Spec's is built.
    """

    def __init__(self, backend: "Tokenizer", is_intact: Callable[[], bool]) -> None:
        self.model, self.custom_steps, self.is_intact = backend.model, custom_steps(backend), is_intact


class SpecBackends:
    """Backends that run a Spec without its post-processor, one for each set of allowed special tokens."""

    def __init__(self, spec: Spec, shared: SharedParts | None) -> None:
        self._spec, self._shared = spec, shared
        self._custom_steps = shared.custom_steps if shared else {}
        self._backends: dict[frozenset[str] | None, Tokenizer] = {}

    def get(self, allowed: frozenset[str] | None = None) -> "Tokenizer":
        """It matches only the special tokens in `allowed`, or for None all. The caller must not change it."""
        if self._shared and not self._shared.is_intact():
            self._shared, self._backends = None, {}
        backend = self._backends.get(allowed)
        if backend is None:
            backend = self._new(allowed)
            self._backends = {allowed: backend, **dict(islice(self._backends.items(), _MAX_BACKENDS - 1))}
        return backend

    def _new(self, allowed: frozenset[str] | None) -> "Tokenizer":
        spec, shared = self._spec, self._shared
        steps = {"normalizer": spec.normalizer, "pre_tokenizer": split_steps(spec), "decoder": spec.decoder}
        plain = {name: members for name, members in steps.items() if name not in self._custom_steps}
        backend = assemble(
            shared.model if shared else self._own_model,
            steps_of(components.parse(components.joined(**plain))) | self._custom_steps,
            with_allowed(spec.added_tokens, allowed or ()),
        )
        backend.encode_special_tokens = allowed is not None
        return backend

    @lazy
    def _own_model(self) -> "Model":
        spec, model = self._spec, self._spec.model
        if isinstance(model, LiveModel) and model.text:
            return exact_model(model.text)
        if isinstance(model, SavedModel):
            return build_backend(Spec(spec.name, model)).model
        # Tokens that were added after the last id must stay out of the vocabulary, or a word could match one.
        kept, top_rank = list(spec.added_tokens), max(model.ranks.values())
        while kept and kept[-1].id == max(top_rank, kept[-2].id if len(kept) > 1 else 0) + 1:
            kept.pop()
        in_gaps = tuple(token for token in kept if model.ranks.get(token.content.encode()) != token.id)
        steps = () if "pre_tokenizer" in self._custom_steps else spec.pre_tokenizer
        return build_backend(Spec(spec.name, model, pre_tokenizer=steps, added_tokens=in_gaps)).model
