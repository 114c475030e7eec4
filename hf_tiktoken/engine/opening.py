"""From anything that a user can name or hold to an `Encoder`."""

import functools
import os
import sys
import weakref
from collections import deque
from typing import TYPE_CHECKING, Any, cast

from hf_tiktoken.convert import Backend, parse_backend
from hf_tiktoken.engine.encoder import Encoder
from hf_tiktoken.vocab import resolve
from hf_tiktoken.vocab.fetch import VOCAB_DIR

if TYPE_CHECKING:
    from hf_tiktoken.engine.backend_state import BackendState

_from_files: deque[Encoder] = deque(maxlen=4)
_foreign_states: "weakref.WeakKeyDictionary[object, BackendState]" = weakref.WeakKeyDictionary()


def open_encoder(source: Any, *, family: str | None = None, pattern: str | None = None) -> Encoder:
    """An encoder for anything that `load` takes, any fast tokenizer or a `tokenizers.Tokenizer`.

    It is cheap to call again, and shows a tokenizer or a file as it is now. `family` and `pattern` describe a
    rank file. Raises TypeError for any other object.
    """
    own_encoder = getattr(type(source), "_encoder", None)  # our tokenizers keep theirs
    if (own_encoder or isinstance(source, Encoder)) and not (family or pattern):
        return own_encoder(source) if own_encoder else source
    if isinstance(source, str | os.PathLike) or _is_instance(source, "tiktoken", "Encoding"):
        if not (isinstance(source, str | os.PathLike) and os.path.exists(source)):
            return _open_name(source, family, pattern, os.environ.get(VOCAB_DIR))
        spec = resolve(source, family=family, pattern=pattern)
        encoder = next((encoder for encoder in _from_files.copy() if encoder.spec == spec), None)
        if encoder is None:
            _from_files.append(encoder := Encoder(spec))
        return encoder
    if family or pattern:
        raise ValueError("family= and pattern= describe a rank file, not a tokenizer that is already loaded.")
    return _open_foreign(source)


@functools.lru_cache(maxsize=8)
def _open_name(source: Any, family: str | None, pattern: str | None, vocab_dir: str | None) -> Encoder:
    """`vocab_dir` is not used here, but a name can mean another file once it changes."""
    return Encoder(resolve(source, family=family, pattern=pattern))


def _is_instance(value: object, module: str, name: str) -> bool:
    """No object can be of a class whose module has not been imported, so this imports nothing."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def roles_of(tokenizer: Any) -> dict[str, str]:
    """The special tokens of a transformers tokenizer, by names such as `eos_token`."""
    return {role: token for role, token in tokenizer.special_tokens_map.items() if isinstance(token, str)}


def _open_foreign(tokenizer: Any) -> Encoder:
    """For a tokenizer that this package did not make, whose owner may edit it at any time."""
    backend = getattr(tokenizer, "backend_tokenizer", tokenizer)
    if backend is tokenizer and not _is_instance(backend, "tokenizers", "Tokenizer"):
        raise TypeError(
            f"Expected a fast tokenizer, or the name or path of one, not {type(tokenizer).__name__}."
        )
    state = foreign_state(backend)
    state.refuse_obstacle()
    if backend is tokenizer:
        return state.encoder("", {})
    return state.encoder(tokenizer.name_or_path, roles_of(tokenizer))


def foreign_state(backend: Any) -> "BackendState":
    """The state of someone else's backend, or of a real copy of another library's imitation of one."""
    from hf_tiktoken.convert.probes import count_edits
    from hf_tiktoken.engine.backend_state import BackendState

    if not _is_instance(backend, "tokenizers", "Tokenizer"):
        backend = _parsed(backend.to_str())
    state = _foreign_states.get(backend)
    if state is None:
        count_edits(backend)  # first, since that needs the backend itself and not a proxy
        state = _foreign_states[backend] = BackendState(cast(Backend, weakref.proxy(backend)))
        state.hand_out()
    return state


_parsed = functools.lru_cache(maxsize=2)(parse_backend)
