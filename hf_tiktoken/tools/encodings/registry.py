"""Finding an encoding by its own name or by a model's, and making tiktoken's functions find ours."""

import functools
import warnings

import tiktoken
from tiktoken import registry

from hf_tiktoken._support.patching import Patch, Restore, Undo
from hf_tiktoken.tools.encodings.encoding import BUILT_IN_NAMES, Encoding, built_in_encoding
from hf_tiktoken.vocab.models import find_model


def get_encoding(encoding_name: str) -> Encoding:
    """The encoding with this name, as `tiktoken.get_encoding` gives it but on our engine.

    Args:
        encoding_name: One of `list_encoding_names()`, which includes those of tiktoken's plug-ins.

    Returns:
        The same object each time.

    Raises:
        ValueError: There is no such encoding.
        OSError: Its rank file is not on this machine and could not be downloaded.

    Example:
        >>> get_encoding("gpt2").encode("hello world")
        [31373, 995]
    """
    if encoding_name in BUILT_IN_NAMES:
        return built_in_encoding(encoding_name)
    return _on_our_engine(tiktoken.get_encoding(encoding_name))


@functools.cache
def _on_our_engine(original: tiktoken.Encoding) -> Encoding:
    return original if isinstance(original, Encoding) else Encoding._like(original)


def encoding_name_for_model(model_name: str) -> str:
    """The name of the encoding that one of OpenAI's models uses.

    Args:
        model_name: A model's name as `load` reads it, so fine-tunes and a provider's prefix are understood.

    Returns:
        The name. If OpenAI has not published it, the newest is assumed, with a warning.

    Raises:
        KeyError: The model is unknown.

    Example:
        >>> encoding_name_for_model("ft:gpt-4.1-2025-04-14:acme::7p4l")
        'o200k_base'
    """
    model = find_model(model_name)
    if model is None:
        return tiktoken.encoding_name_for_model(model_name)
    if not model.published:
        warnings.warn(f"{model.assumption}.", stacklevel=2)
    return model.encoding


def encoding_for_model(model_name: str) -> Encoding:
    """The encoding that one of OpenAI's models uses.

    Args:
        model_name: As for `encoding_name_for_model`.

    Returns:
        What `get_encoding` gives for the model's encoding.

    Raises:
        KeyError: The model is unknown.
        OSError: The rank file is not on this machine and could not be downloaded.

    Example:
        >>> encoding_for_model("gpt-2")
        <Encoding 'gpt2'>
    """
    return get_encoding(encoding_name_for_model(model_name))


def list_encoding_names() -> list[str]:
    """The names that `get_encoding` takes.

    Returns:
        tiktoken's own names, and those of its installed plug-ins.

    Example:
        >>> "o200k_base" in list_encoding_names()
        True
    """
    return tiktoken.list_encoding_names()


def patch_tiktoken() -> Undo:
    """Make `tiktoken.get_encoding` and `tiktoken.encoding_for_model` return encodings on our engine.

    This is for libraries that import tiktoken themselves, however and whenever they did so. An encoding that
    a library already holds is not changed, so call it early. Workers that `multiprocessing` starts afterwards
    are patched too.

    Returns:
        A function that undoes the patch, which is also a context manager.

    Example:
        >>> with patch_tiktoken():
        ...     isinstance(tiktoken.encoding_for_model("gpt2"), Encoding)
        True
    """
    return _PATCH.start()


class _OurEncodings(dict[str, tiktoken.Encoding]):
    """Stands in for the dict of loaded encodings, where `tiktoken.get_encoding` looks first.

    It claims every name that tiktoken knows, and makes each encoding when it is asked for. No function is
    replaced, so those that were imported earlier see it too, and an unknown name gets tiktoken's own error.
    """

    def __init__(self, originals: dict[str, tiktoken.Encoding]) -> None:
        self._originals = originals

    def __contains__(self, name: object) -> bool:
        return super().__contains__(name) or name in self._originals or name in list_encoding_names()

    def __missing__(self, name: str) -> tiktoken.Encoding:
        # What tiktoken has loaded is taken over, since the program may have changed it or moved its file.
        if name not in self._originals:
            construct = (registry.ENCODING_CONSTRUCTORS or {})[name]
            if name in BUILT_IN_NAMES and construct.__module__ == "tiktoken_ext.openai_public":
                return self.setdefault(name, built_in_encoding(name))
            self._originals[name] = tiktoken.Encoding(**construct())
        original = self._originals[name]
        is_subclass = type(original) is not tiktoken.Encoding  # whose overrides would be lost
        return self.setdefault(name, original if is_subclass else _on_our_engine(original))

    def __setitem__(self, name: str, encoding: tiktoken.Encoding) -> None:
        """A program's own entry outlasts the patch."""
        self._originals[name] = encoding
        self.pop(name, None)


def _replace_loaded_encodings() -> Restore:
    originals = registry.ENCODINGS
    registry.ENCODINGS = _OurEncodings(originals)
    return lambda: setattr(registry, "ENCODINGS", originals)


_PATCH = Patch(_replace_loaded_encodings, patch_tiktoken)
