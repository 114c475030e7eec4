"""The names of OpenAI's models, and the encoding of each. No other module interprets a model's name."""

import functools
import re
from typing import NamedTuple

# The first pattern that matches the start of a name decides. These agree with tiktoken's table,
# which is where OpenAI publishes a model's vocabulary. Importing it would slow every start.
_PUBLISHED = {
    r"gpt-oss(-|$)": "o200k_harmony",
    r"(gpt-4o|chatgpt-4o|gpt-4\.[15]|gpt-5(\.\d+)?|o1|o3|o4-mini)(-|$)": "o200k_base",
    r"(gpt-4|gpt-3\.5-turbo)(-|$)|gpt-3\.5$": "cl100k_base",
    r"((davinci|babbage|text-embedding-ada)-002|text-embedding-3-(small|large))$": "cl100k_base",
    r"(text|code)-davinci-edit-001$": "p50k_edit",
    r"(text-davinci-00[23]|code-(davinci|cushman)-00[12]|(davinci|cushman)-codex)$": "p50k_base",
    r"(davinci|curie|babbage|ada)$": "r50k_base",
    r"(text|(text|code)-search|text-similarity)-(davinci|curie|babbage|ada)(-doc|-code)?-001$": "r50k_base",
    r"gpt-?2$": "gpt2",
}
# Later models are taken to keep the newest published vocabulary.
_UNPUBLISHED = (
    r"(gpt-([4-9]|\d\d)(\.\d+)?|o\d|gpt-(audio|realtime|daybreak|rosalind)|chatgpt|codex-mini|computer-use)"
    r"(-|$)"
)
_ASSUMED_ENCODING = "o200k_base"

# What gateways and agent libraries put before a model's name. Any other owner is a Hub account.
_PROVIDERS = frozenset(
    {"openai", "azure", "azure_ai", "azure_openai", "openrouter", "github", "github_copilot"}
)


class OpenAIModel(NamedTuple):
    """One of OpenAI's models.

    Attributes:
        name: The base model in lower case, without a provider's prefix or a fine-tune's suffix.
        encoding: The name of its encoding, such as "o200k_base".
        published: False if OpenAI has not said which encoding the model uses, so that it is assumed.
    """

    name: str
    encoding: str
    published: bool

    @property
    def assumption(self) -> str:
        """What to tell the user when the encoding is not `published`."""
        return f"OpenAI has not published the vocabulary of {self.name}, so {self.encoding} is assumed"


def base_name(name: str) -> str:
    """The model that a name stands for, whether or not it is known.

    >>> base_name("openai/ft:GPT-4.1-2025-04-14:acme::7p4l")
    'gpt-4.1-2025-04-14'
    """
    # A provider comes as "azure/" or "openai:". The colon after a model starts a fine-tune's
    # owner or a gateway's option, and Azure ends its fine-tunes in ".ft-" and an id.
    name = re.sub(r"^([\w.-]+/|(open|azure)[\w-]*:)*(ft:)?", "", name.strip().lower())
    return re.split(r":|\.ft-", name)[0].replace("gpt-35-", "gpt-3.5-")


def is_fine_tune(name: str) -> bool:
    """Whether a name is that of a fine-tuned model, such as "ft:gpt-4o:acme::7p4l"."""
    return bool(re.search(r"\bft[:-]", name.lower()))


@functools.lru_cache(maxsize=256)
def find_model(name: str) -> OpenAIModel | None:
    """The model called `name`, in any letter case and behind any prefix; None if it is not OpenAI's.

    >>> find_model("azure/gpt-35-turbo")
    OpenAIModel(name='gpt-3.5-turbo', encoding='cl100k_base', published=True)
    """
    base = base_name(name)
    for pattern, encoding in _PUBLISHED.items():
        if re.match(pattern, base):
            return OpenAIModel(base, encoding, published=True)
    return OpenAIModel(base, _ASSUMED_ENCODING, published=False) if re.match(_UNPUBLISHED, base) else None


def model_named(name: str) -> OpenAIModel:
    """As `find_model`, but a name that is not OpenAI's raises ValueError."""
    if model := find_model(name):
        return model
    raise ValueError(
        f"There is no OpenAI model named {name!r}. Give other names to --encoding, encoding= or load()."
    )


def model_in_source(source: str) -> OpenAIModel | None:
    """As `find_model`, for a name that could also be a Hub id or a file. Those give None.

    >>> model_in_source("openai/gpt-4o").encoding
    'o200k_base'
    >>> [model_in_source(name) for name in ("Xenova/gpt-4o", "openai/gpt-oss-20b", "gpt-4-mine.tiktoken")]
    [None, None, None]
    """
    owner, slash, rest = source.lower().partition("/")
    is_hub_id = bool(slash) and (
        owner not in _PROVIDERS or (owner == "openai" and rest.startswith("gpt-oss"))
    )
    return None if is_hub_id or re.search(r"\.[a-z]+$", source.lower()) else find_model(source)
