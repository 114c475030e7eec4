"""Reading and copying a live `tokenizers.Tokenizer`, with the state that its JSON would lose.

After an edit, a backend can differ from what it saves. Its added tokens keep their ids under a new model,
though loading would renumber them, and a token that was once special stays so, though it no longer says so.
"""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import islice
from typing import TYPE_CHECKING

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


def listed_tokens(backend: "Tokenizer") -> tuple[AddedToken, ...]:
    """The added tokens as the backend lists and saves them."""
    return tuple(
        AddedToken(t.content, id_, t.special, t.normalized, t.lstrip, t.rstrip, t.single_word)
        for id_, t in sorted(backend.get_added_tokens_decoder().items())
    )


def acting_tokens(backend: "Tokenizer") -> tuple[AddedToken, ...]:
    """The added tokens as they act. One that is special without saying so shows it by being skipped."""

    def skips_any(ids: list[int]) -> bool:
        return backend.decode(ids * 3, True) != backend.decode(ids * 3, False)  # a decoder may strip the ends

    tokens = listed_tokens(backend)
    if not skips_any([token.id for token in tokens if not token.special]):
        return tokens
    return tuple(token._replace(special=token.special or skips_any([token.id])) for token in tokens)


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


def twin_of(backend: "Tokenizer", model: "Model", steps: Mapping[str, object]) -> "Tokenizer":
    """A backend with `model` and `steps`, and in all else like `backend`."""
    listed = listed_tokens(backend)
    twin = assemble(model, steps, list(set(acting_tokens(backend)).difference(listed)), listed)
    twin.encode_special_tokens = backend.encode_special_tokens
    if truncation := backend.truncation:
        twin.enable_truncation(**truncation)
    if padding := backend.padding:
        twin.enable_padding(**padding)
    return twin


def parse_model(text: bytes) -> "Model":
    """From the JSON of the "model" object in a tokenizer.json."""
    from tokenizers import Tokenizer

    return Tokenizer.from_buffer(b"".join([b'{"model":', text, b"}"])).model


def copy_of(backend: "Tokenizer", model_text: bytes) -> "Tokenizer":
    """A backend that acts like `backend`, and that no edit to it reaches. `model_text` is its model's JSON."""
    from tokenizers.models import Unigram

    if type(backend.model) is Unigram:
        # `tokenizers` reads the last digit of a score wrongly now and then, which changes how ties fall.
        saved, given = json.loads(model_text), backend.model
        model = Unigram(list(map(tuple, saved["vocab"])), saved["unk_id"], saved["byte_fallback"])
        model.alpha, model.nbest_size = given.alpha, given.nbest_size
    else:
        model = parse_model(model_text)
    shared = custom_steps(backend)
    states = {
        name: step for name, step in steps_of(backend).items() if step is not None and name not in shared
    }
    parsed = components.parse({name: json.loads(step.__getstate__()) for name, step in states.items()})  # type: ignore[arg-type]
    return twin_of(backend, model, steps_of(parsed) | shared)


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
        # encode_special_tokens turns off every special token, so the allowed ones pass as ordinary.
        tokens = [t._replace(special=False) if t.content in (allowed or ()) else t for t in spec.added_tokens]
        backend = assemble(
            shared.model if shared else self._own_model,
            steps_of(components.parse(components.joined(**plain))) | self._custom_steps,
            tokens,
        )
        backend.encode_special_tokens = allowed is not None
        return backend

    @lazy
    def _own_model(self) -> "Model":
        spec, model = self._spec, self._spec.model
        if isinstance(model, SavedModel):
            return parse_model(model.text or json.dumps(model.read()).encode())
        # Tokens that were added after the last id must stay out of the vocabulary, or a word could match one.
        kept, top_rank = list(spec.added_tokens), max(model.ranks.values())
        while kept and kept[-1].id == max(top_rank, kept[-2].id if len(kept) > 1 else 0) + 1:
            kept.pop()
        in_gaps = tuple(token for token in kept if model.ranks.get(token.content.encode()) != token.id)
        steps = () if "pre_tokenizer" in self._custom_steps else spec.pre_tokenizer
        return build_backend(Spec(spec.name, model, pre_tokenizer=steps, added_tokens=in_gaps)).model
