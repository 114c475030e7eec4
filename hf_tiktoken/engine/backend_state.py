"""`BackendState`: all that this package knows of one live `tokenizers.Tokenizer`."""

import json
import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager

from hf_tiktoken._support.lazy import lazy
from hf_tiktoken.convert import Backend, components, live
from hf_tiktoken.convert.probes import count_edits, model_address, probes_work, settings_reader, step_facts
from hf_tiktoken.engine.encoder import Encoder
from hf_tiktoken.engine.model_json import saved_model
from hf_tiktoken.vocab.spec import AddedToken, RankModel, SavedModel

_STALE_TOKENS = (
    "its added tokens are still matched as an earlier normalizer wrote them. To mend that, set the "
    "normalizer again: backend.normalizer = backend.normalizer"
)
_SAMPLING = "its model picks tokens at random. To stop that, set backend.model.alpha = None"
# `datasets` reads and resets these through the tokenizer's `__dict__` when it hashes one.
_CALL_STATE_SUFFIXES = ("truncation", "padding")


class KnownModel:
    """A live model as it was at one time.

    Args:
        backend: The backend through which it can be trained.
        source: What it was made from, if that is known. This spares writing it out to get its digest.
    """

    def __init__(self, backend: Backend, source: RankModel | SavedModel | None = None) -> None:
        self.wrapper, self._edits = backend.model, count_edits(backend)
        self._read_settings = settings_reader(self.wrapper)
        self._address, self._first_state = model_address(self.wrapper), self._state()
        if source:
            self.source = source

    @lazy
    def text(self) -> bytes:
        return self.wrapper.__getstate__()

    @lazy
    def source(self) -> RankModel | SavedModel:
        return saved_model(self.text)

    def _state(self) -> object:
        return self._edits.model, self._read_settings(self.wrapper)

    def is_intact(self) -> bool:
        return self._state() == self._first_state

    def is_still_in(self, backend: Backend) -> bool:
        return probes_work() and model_address(backend.model) == self._address and self.is_intact()


class BackendState:
    """Follows a backend through its edits, and keeps an Encoder for it as it now is.

    Looking for edits takes longer than encoding a sentence, so it is done only when there may be one. Our own
    code says when it edits. Other code does not, so once the backend has been handed out every call looks.

    One of these stands in a tokenizer's `__dict__` in place of the backend, and shallow copies share it.

    Args:
        backend: It must be no one else's, until `hand_out` is called.
        source: As for `KnownModel`.
    """

    def __init__(self, backend: Backend, source: RankModel | SavedModel | None = None) -> None:
        self.shell = backend
        """The backend. Until an unpickled one is built, it lacks its model and its added tokens."""
        self.is_handed_out = False
        self.version = object()
        """A new object after each edit that has been found or announced."""
        self.settled_version: object = None
        """The version while it is sure to be current, and otherwise None."""
        self.written: live.CallState | None = None
        """What `write` last left in the backend, if it is sure to be there still."""
        self.obstacle: str | None = None
        """Why no Encoder can act as the backend does, if that is so."""
        self._spares: list[Backend] = []
        self._locks: dict[int, AbstractContextManager[object]] = {}
        self._edits, self._model = count_edits(backend), KnownModel(backend, source)
        self._is_built = self._owns_model = True
        self._facts: tuple[object, ...] = ()
        self._added: tuple[AddedToken, ...] = ()
        self._added_ids: dict[str, int] = {}
        self._next_id = self._n_tokens = 0
        self._encoders: dict[bool, Encoder] = {}
        self._named: dict[object, Encoder] = {}
        self._outdated: dict[bool, Encoder] | None = None

    @classmethod
    def of_copy(cls, backend: Backend) -> "BackendState":
        """For a new backend that acts exactly like someone else's. Raises ValueError if there can be none.

        Copying a model takes as long as loading it, so it is shared until either side could edit it.
        """
        if obstacle := _obstacle_in(backend, live.listed_tokens(backend)):
            raise _cannot_copy(obstacle)
        state = cls(live.twin_of(backend, live.copied_steps(backend)))
        state._model, state._owns_model = KnownModel(backend), False
        state._model.text = backend.model.__getstate__()  # now, while it is sure to be unedited
        return state

    @property
    def backend(self) -> Backend:
        """For reading. After an edit through it, call `announce_edit`."""
        if not (self._owns_model or (self._is_built and self._model.is_intact())):
            self._build()
        return self.shell

    def announce_edit(self) -> None:
        """Call this after a change, also one to a tokenizer's attributes, which shallow copies may share."""
        vars(self).update(version=object(), settled_version=None, written=None)

    def hand_out(self) -> Backend:
        """Give the backend to other code, and look for edits at every call from now on."""
        if not self._owns_model:
            self._build()
        self.is_handed_out, self.settled_version, self.written = True, None, None
        return self.shell

    def refresh(self) -> None:
        """Look for edits, if there may be any."""
        version = self.version
        if self.settled_version is version:
            return
        if self._is_built and (self._has_new_model() or self._read_facts() != self._facts):
            with self._lock():
                if self._has_new_model():
                    self._model, self._facts = KnownModel(self.shell), ()
                if (facts := self._read_facts()) != self._facts:
                    self._note_edit(facts)
        # If the version has moved on, another thread may have made an edit since the look above.
        if self.version is version and not self.is_handed_out:
            self.__dict__["settled_version"] = version  # not by `__setattr__`, in which threads can switch

    def encoder(self, name: str, roles: Mapping[str, str], use_engine: bool = True) -> Encoder:
        """For the backend as it is now, unless there is an `obstacle`. A backend has no name or roles."""
        self.refresh()
        key = name, *roles.items(), use_engine
        if encoder := self._named.get(key):
            return encoder
        with self._lock():
            if use_engine not in self._encoders:
                self._encoders[use_engine], self._outdated = self._new_encoder(use_engine), None
            return self._named.setdefault(key, self._encoders[use_engine].described(name=name, roles=roles))

    def refuse_obstacle(self) -> None:
        self.refresh()
        if self.obstacle:
            raise _cannot_copy(self.obstacle)

    def write(self, call_state: live.CallState) -> None:
        """Leave a call's options in the backend, as the stock class does."""
        live.set_call_state(self.shell, call_state)
        self.written = None if self.is_handed_out else call_state

    @contextmanager
    def spare(self, allowed: frozenset[str] | None) -> Iterator[Backend]:
        """A backend that acts like this one, for a stock call to write its options to.

        It takes the special tokens in `allowed` for ordinary ones, so that they match while others do not.
        """
        self.refresh()
        backend, idle = self.backend, self._spares
        if self.obstacle:
            left = live.call_state(backend)
            try:
                yield backend
            finally:
                live.set_call_state(backend, left)
        elif allowed:
            yield live.assemble(
                backend.model, live.steps_of(backend), live.with_allowed(self._added, allowed)
            )
        else:
            # Giving a backend its added tokens can take far longer than a call, so spares are used again.
            try:
                spare = idle.pop()
            except IndexError:
                spare = live.twin_of(backend, live.steps_of(backend))
            yield spare
            idle.append(spare)

    # Calls and collators ask these two, which an unpickled backend answers without being built.

    def n_tokens(self) -> int:
        return self.backend.get_vocab_size(True) if self._is_built else self._n_tokens

    def token_to_id(self, token: str) -> int | None:
        if not self._is_built and isinstance(token, str) and token in self._added_ids:
            return self._added_ids[token]
        return self.backend.token_to_id(token)

    def _lock(self) -> AbstractContextManager[object]:
        """Held while catching up with the backend. One for each process, since a fork may copy it held."""
        return self._locks.setdefault(os.getpid(), threading.RLock())

    def _has_new_model(self) -> bool:
        """Our own methods never change the model, so only a backend that was handed out can have one."""
        backend = self.backend  # which gives up a shared model that its owner has edited
        return self.is_handed_out and not self._model.is_still_in(backend)

    def _read_facts(self) -> tuple[object, ...]:
        """Differs after any edit, except one to the model. Its last item is the post-processor's."""
        backend = self.shell
        return (
            self._edits.tokens,
            backend.id_to_token(self._next_id),  # shows a token that was added round the counting
            *step_facts(backend),
        )

    def _note_edit(self, facts: tuple[object, ...]) -> None:
        backend = self.shell
        if facts[:-1] == self._facts[:-1]:
            # An encoder only describes its post-processor, so it can take a new one without starting again.
            steps = tuple(components.steps(backend.post_processor))
            self._encoders = {key: old.described(post_processor=steps) for key, old in self._encoders.items()}
        else:
            # The old encoders keep the model's tables and caches alive until there is a new one.
            self._outdated, self._encoders = self._encoders or self._outdated, {}
            self._added = live.acting_tokens(backend)
            self._next_id = self._free_id()
            self.obstacle = _obstacle_in(backend, self._added)
        self._seen = live.steps_of(backend)  # while these are kept, nothing else can take their addresses
        # The facts are not read again, or an edit that another thread has made meanwhile would pass as known.
        facts = facts[0], backend.id_to_token(self._next_id), *facts[2:]
        self._named, self._spares, self._facts, self.version = {}, [], facts, object()

    def _new_encoder(self, use_engine: bool) -> Encoder:
        spec = live.read_spec(self.shell, self._model.source, self._added)
        if not self._is_built and (encoder := Encoder(spec, None, use_engine)).status.running:
            return encoder
        backend = self.backend  # calls without the engine will need it, and the fallback shares its model
        return Encoder(spec, live.SharedParts(backend, self._model.is_intact), use_engine)

    # Workers get their tokenizer by pickle. Building a large backend would cost each a second and over
    # 100 MB, and the engine needs none of it, since it finds its tables by the digest of the model's text.

    def __reduce__(self) -> tuple[object, ...]:
        """The copy is what a pickle of the backend gives, even where that renumbers the added tokens."""
        self.refresh()
        shell = self.shell
        if self._is_built:
            added, n_tokens = live.tokens_after_loading(self.backend)
        else:
            added, n_tokens = self._added, self._n_tokens
        head = json.dumps([live.saved_steps(live.steps_of(shell)), shell.truncation, shell.padding, added])
        return _unpickle, (head, self._model.text, n_tokens)

    def _build(self) -> None:
        """Give the backend a model of its own. That counts as no edit."""
        with self._lock():
            if self._owns_model:
                return
            known, shell = self._model, self.shell
            shell.model = live.exact_model(known.text)
            self._model, self._spares = KnownModel(shell, known.source), []
            self._model.text = known.text
            if not self._is_built:
                live.add_tokens(shell, self._added)
                self._next_id = self._free_id()
                self._facts, self._seen = self._read_facts(), live.steps_of(shell)
            self._is_built = self._owns_model = True

    def _free_id(self) -> int:
        return max(self.shell.get_vocab_size(False), self._added[-1].id + 1 if self._added else 0)

    # A model's own class may reach the backend through `__dict__`, as RoFormer's does to pickle it.

    def __getattr__(self, name: str) -> object:
        if name.startswith("_"):
            raise AttributeError(name)
        if name.endswith(_CALL_STATE_SUFFIXES):
            self.written = None
            return getattr(self.shell, name)
        return getattr(self.hand_out(), name)

    def __setattr__(self, name: str, value: object) -> None:
        if name in live.STEP_NAMES or name == "model":
            setattr(self.hand_out(), name, value)
        else:
            super().__setattr__(name, value)


def _obstacle_in(backend: Backend, added: tuple[AddedToken, ...]) -> str | None:
    """Why neither a Spec nor a copy can act as the backend does, if that is so."""
    if getattr(backend.model, "alpha", None):
        return _SAMPLING
    return _STALE_TOKENS if live.has_stale_tokens(backend, added) else None


def _cannot_copy(obstacle: str) -> ValueError:
    return ValueError(f"This tokenizer cannot be copied exactly, since {obstacle}.")


def _unpickle(head: str, model_text: bytes, n_tokens: int) -> BackendState:
    steps, truncation, padding, added = json.loads(head)
    state = BackendState(components.parse(steps))
    live.set_call_state(state.shell, live.CallState(truncation, padding, False))
    state._added, state._n_tokens = tuple(map(AddedToken._make, added)), n_tokens
    state._added_ids = {token.content: token.id for token in state._added}
    state._model.text, state._is_built, state._owns_model = model_text, False, False
    return state
