"""Registers the class with `AutoTokenizer`, without importing transformers before the program does."""

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from importlib.abc import Loader

AUTO_MODULE = "transformers.models.auto.tokenization_auto"


def _register(auto_module: ModuleType) -> None:
    from transformers import PreTrainedConfig

    try:
        import tiktoken  # noqa: F401  (the class needs it as soon as it meets a pattern that is not cached)

        from hf_tiktoken.transformers.saving import SAVED_CLASS_NAME
        from hf_tiktoken.transformers.tokenizer import TiktokenTokenizer
    except ImportError:
        # This runs inside the program's import of transformers, which must not fail for our sake.
        # Saved folders then load as the stock class.
        return

    # A tokenizer can only be registered for some kind of model, and an alias only as a "slow" class.
    config = type("TiktokenTokenizerConfig", (PreTrainedConfig,), {"__module__": __name__})
    alias = type(SAVED_CLASS_NAME.removesuffix("Fast"), (TiktokenTokenizer,), {"__module__": __name__})
    auto_module.AutoTokenizer.register(
        config, slow_tokenizer_class=alias, fast_tokenizer_class=TiktokenTokenizer
    )


class _RegisteringLoader:
    """Loads a module as its own loader does, then registers."""

    def __init__(self, loader: "Loader") -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> object:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        self._loader.exec_module(module)
        _register(module)


class _Watcher:
    """An import hook that waits for one module."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != AUTO_MODULE:
            return None
        finders = (f for f in sys.meta_path if hasattr(f, "find_spec") and not isinstance(f, _Watcher))
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in finders)), None)
        if spec and spec.loader:
            spec.loader = _RegisteringLoader(spec.loader)  # type: ignore[assignment]
        return spec


def register_when_imported() -> None:
    if AUTO_MODULE in sys.modules:
        _register(sys.modules[AUTO_MODULE])
    else:
        sys.meta_path.insert(0, _Watcher())
