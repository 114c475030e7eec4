"""The tokenizers that the playground offers, and opening those that are picked."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from typing import NamedTuple

from tiktoken.model import MODEL_PREFIX_TO_ENCODING, MODEL_TO_ENCODING

from hf_tiktoken.cli.output import report
from hf_tiktoken.tools.comparing import compare
from hf_tiktoken.tools.foreign import AnyEncoder
from hf_tiktoken.vocab import FAMILIES
from hf_tiktoken.vocab.models import OpenAIModel, find_model

_UNKNOWN = "There is no family or OpenAI model of this name. For a file or a Hub id, give it to -e."
_RETRY = (
    "Then remove it and pick it again. A change to an environment variable needs a restart of the server."
)


class Pick(NamedTuple):
    """A picked tokenizer, as it is now."""

    label: str
    outcome: AnyEncoder | Exception | None
    """The tokenizer, the error that opening it raised, or None while it loads."""
    note: str


class Picker:
    """Offers `sources`, the families and OpenAI's models. No name that a visitor types is opened as a path.

    Each is opened once, on a thread of its own, so that a slow download or a missing file holds up no other.
    """

    def __init__(self, sources: Sequence[str], open_source: Callable[[str], AnyEncoder]) -> None:
        self._sources = list(dict.fromkeys([*sources, *FAMILIES]))
        prefixes = [prefix.rstrip("-") for prefix in MODEL_PREFIX_TO_ENCODING if ":" not in prefix]
        models = filter(find_model, [*MODEL_TO_ENCODING, *prefixes, "gpt-oss-20b"])
        self.listed = list(dict.fromkeys([*self._sources, *models]))
        self._open_source = open_source
        self._loads: dict[str, Future[AnyEncoder | Exception]] = {}

    def label(self, name: str) -> str:
        """A model's label also names its encoding."""
        return f"{name} ({model.encoding})" if (model := self._model(name)) else name

    def picks(self, names: Sequence[str], wait_seconds: float = 0.2) -> list[Pick]:
        """The state of each distinct name. Those that are new start to load, and are given `wait_seconds`."""
        names = list(dict.fromkeys(filter(str.strip, names)))
        sources = {model.encoding if (model := self._model(name)) else name for name in names}
        # A failure is kept while its source stays picked, or every key press would download again.
        for source, load in list(self._loads.items()):
            if source not in sources and load.done() and isinstance(load.result(), Exception):
                del self._loads[source]
        new = sources.intersection(self._sources).difference(self._loads)
        for source in new:
            load = self._loads[source] = Future()
            # A daemon, unlike a thread of a pool, lets Ctrl-C end the server in mid-download.
            threading.Thread(target=self._load, args=(source, load), daemon=True).start()
        wait([self._loads[source] for source in new], wait_seconds)
        return list(map(self._pick, names))

    def _model(self, name: str) -> OpenAIModel | None:
        return None if name in self._sources else find_model(name)

    def _pick(self, name: str) -> Pick:
        model, label = self._model(name), self.label(name)
        load = self._loads.get(model.encoding if model else name)
        if load is None:
            return Pick(label, ValueError(_UNKNOWN), f"{label}: {_UNKNOWN}")
        outcome = load.result() if load.done() else None
        if isinstance(outcome, Exception):
            return Pick(label, outcome, f"{label}: {outcome} {_RETRY}")
        return Pick(label, outcome, f"{model.assumption}." if model and not model.published else "")

    def _load(self, source: str, load: "Future[AnyEncoder | Exception]") -> None:
        try:
            tokenizer = self._open_source(source)
            compare([tokenizer], "a")  # a tokenizer may not read its files before its first use
        except Exception as error:
            report(error)
            load.set_result(error)
        else:
            load.set_result(tokenizer)
