"""The parts of a backend around its model, as the steps of a `Spec` and back."""

import json
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, cast

from hf_tiktoken.vocab.spec import Step
from hf_tiktoken.vocab.steps import flatten

if TYPE_CHECKING:
    from tokenizers import Tokenizer

_MEMBERS_KEY = {
    "normalizer": "normalizers",
    "pre_tokenizer": "pretokenizers",
    "post_processor": "processors",
    "decoder": "decoders",
}


def steps(component: object) -> list[Step]:
    """The settings of a normalizer, pre-tokenizer, post-processor or decoder, with sequences flattened."""
    if component is None:
        return []
    try:
        return list(flatten(json.loads(cast(bytes, component.__getstate__()))))
    except Exception:
        return [{"type": "Custom"}]  # written in Python, so it has no settings to read


def joined(**components: Sequence[Step]) -> dict[str, Step | None]:
    """Components such as `decoder=steps`, as tokenizer.json writes them."""
    return {
        key: {"type": "Sequence", _MEMBERS_KEY[key]: members}
        if len(members) > 1
        else next(iter(members), None)
        for key, members in components.items()
    }


def parse(parts: Mapping[str, object]) -> "Tokenizer":
    """A backend with no vocabulary, made from parts of a tokenizer.json so that they can be taken from it."""
    from tokenizers import Tokenizer

    return Tokenizer.from_str(json.dumps({**parts, "model": {"type": "BPE", "vocab": {}, "merges": []}}))


def install(backend: "Tokenizer", **components: Sequence[Step]) -> None:
    """Replace components of `backend`, given as `decoder=steps`."""
    parsed = parse(joined(**components))
    for key in components:
        setattr(backend, key, getattr(parsed, key))
