"""What a rank file does not say: each family's pattern and special tokens, and where its file is found."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from hf_tiktoken.vocab import special_tokens as tokens

R50K_PATTERN = r"'(?:[sdmt]|ll|ve|re)| ?\p{L}++| ?\p{N}++| ?[^\s\p{L}\p{N}]++|\s++$|\s+(?!\S)|\s"
GPT2_PATTERN = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
CL100K_PATTERN = (
    r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+| ?[^\s\p{L}\p{N}]++[\r\n]*+"
    r"|\s++$|\s*[\r\n]|\s+(?!\S)|\s"
)
CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_LEAD = r"[^\r\n\p{L}\p{N}]?"
_SYMBOLS = r" ?[^\s\p{L}\p{N}]+"
_SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"


def _cased_words(suffix: str = "", within: str = "") -> str:
    upper, lower = (
        rf"[\p{{Lu}}\p{{Lt}}\p{{Lm}}\p{{Lo}}\p{{M}}{within}]",
        rf"[\p{{Ll}}\p{{Lm}}\p{{Lo}}\p{{M}}{within}]",
    )
    return f"{_LEAD}{upper}*{lower}+{suffix}|{_LEAD}{upper}+{lower}*{suffix}"


LLAMA3_PATTERN = "|".join([CONTRACTION, _LEAD + r"\p{L}+", r"\p{N}{1,3}", _SYMBOLS + r"[\r\n]*", _SPACES])
QWEN_PATTERN = LLAMA3_PATTERN.replace("{1,3}", "")
O200K_PATTERN = "|".join([_cased_words(CONTRACTION + "?"), r"\p{N}{1,3}", _SYMBOLS + r"[\r\n/]*", _SPACES])
TEKKEN_PATTERN = "|".join([_cased_words(), r"\p{N}", _SYMBOLS + r"[\r\n/]*", _SPACES])
KIMI_PATTERN = "|".join(
    [
        r"[\p{Han}]+",
        _cased_words(CONTRACTION + "?", r"&&[^\p{Han}]"),
        r"\p{N}{1,3}",
        _SYMBOLS + r"[\r\n]*",
        _SPACES,
    ]
)


OPENING_RANKS = 280
"""The 256 bytes and the first merges, which are enough to tell one vocabulary's lineage from another's."""


@dataclass(frozen=True)
class RankFile:
    """A maker's rank file, which several families may share.

    Attributes:
        name: What to call it in HF_TIKTOKEN_VOCAB_DIR.
        n_ranks: How many tokens it has.
        sha256: Of the file with one line a token, in rank order. Empty if only its size is known.
        origin: A download address, or where a person can get the file.
        opening: The start of the SHA-256 of its first OPENING_RANKS lines, which a cut-off copy shares.
        holes: The ids below its top rank that it leaves to special tokens.
        known_by_size: Whether any file with `n_ranks` tokens counts as this one, given its name or its
            tokenizer class. That is for a maker whose releases have not all been hashed.
    """

    name: str
    n_ranks: int
    sha256: str
    origin: str
    opening: str = ""
    holes: range = range(0)
    known_by_size: bool = False


@dataclass(frozen=True)
class Family:
    """A rank file together with the pattern and special tokens that one line of models gives it.

    Attributes:
        roles: Special tokens by their transformers name, such as `eos_token`.
        models: The values of `tokenizer_class` (without "Fast") and `model_type` that point to this family.
        class_code: Where two classes have one name, text that only this family's class has in its source.
        add_bos: Whether each text starts with BOS.
        add_eos: Whether each text ends with EOS.
        marker_roles: What the maker's class calls those two.
        prefix: Other tokens that start each input.
        nfc: Whether text is normalized to NFC first.
        not_special: The tokens that are always matched, and that `skip_special_tokens` keeps.
        reserved: If the maker takes its tokens from the configuration, how it names the ids left out.
        pads_left: Whether the maker's class pads on the left.
    """

    name: str
    file: RankFile
    pattern: str
    special_tokens: Mapping[str, int] = field(repr=False)
    roles: Mapping[str, str] = field(default_factory=lambda: {"eos_token": "<|endoftext|>"})
    models: tuple[str, ...] = ()
    class_code: tuple[str, ...] = ()
    add_bos: bool = False
    add_eos: bool = False
    marker_roles: tuple[str, str] = ("bos_token", "eos_token")
    prefix: tuple[str, ...] = ()
    nfc: bool = False
    not_special: frozenset[str] = frozenset()
    reserved: str = ""
    pads_left: bool = False


def _openai(name: str, n_ranks: int, sha256: str, opening: str, holes: range = range(0)) -> RankFile:
    file = f"{name}.tiktoken"
    url = f"https://openaipublic.blob.core.windows.net/encodings/{file}"
    return RankFile(file, n_ranks, sha256, url, opening, holes)


def _roles(**names: str) -> dict[str, str]:
    return {f"{role}_token": token for role, token in names.items()}


_R50K_OPENING, _CL100K_OPENING = "c8513db713a0", "2968dd0245ba"
R50K = _openai(
    "r50k_base", 50256, "306cd27f03c1a714eca7108e03d66b7dc042abe8c258b44c199a7ed9838dd930", _R50K_OPENING
)
_P50K = _openai(
    "p50k_base",
    50280,
    "94b5ca7dff4d00767bc256fdd1b27e5b17361d7b8a5f968547f9f23eb70d2069",
    _R50K_OPENING,
    range(50256, 50257),
)
_CL100K = _openai(
    "cl100k_base", 100256, "223921b76ee99bde995b7ff738513eef100fb51d18c93597a113bcffe865b2a7", _CL100K_OPENING
)
_O200K = _openai(
    "o200k_base", 199998, "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d", "a0f392736033"
)
_LLAMA3 = RankFile(
    "llama3.tokenizer.model",
    128000,
    "82e9d31979e92ab929cd544440f129d9ecd797b69e327f80f17e1c50d5551b55",
    "llama3/tokenizer.model in Meta's llama-models package",
    _CL100K_OPENING,
)
_LLAMA4 = RankFile(
    "llama4.tokenizer.model",
    200000,
    "d0bdbaf59b0762c8c807617e2d8ea51420eb1b1de266df2495be755c8e0ed6ed",
    "llama4/tokenizer.model in Meta's llama-models package",
    "81d56bcce1d8",
)
_QWEN = RankFile(
    "qwen.tiktoken",
    151643,
    "b2b1b8dfb5cc5f024bafc373121c6aba3f66f9a5a0269e243470a1de16a33186",
    "utils/qwen.tiktoken in the qwen-agent package",
    _CL100K_OPENING,
)
_WHISPER = RankFile(
    "multilingual.tiktoken",
    50257,
    "b34b360dbb493e781e479794586d661700670d65564001f23024971d1f2fa126",
    "assets/multilingual.tiktoken in the openai-whisper package",
    "c77c03da4e06",
)
_TEKKEN = RankFile(
    "tekken.json",
    130072,
    "e601c3eb93ff531d545cf3c4f73e1ad59da1c456c538ba2368733ec157315b23",
    "data/tekken_240718.json in the mistral-common package",
    "584fa16aa20b",
    range(1000),
)
_KIMI = RankFile(
    "kimi_k2.tiktoken.model",
    163584,
    "b6c497a7469b33ced9c38afb1ad6e47f03f5e5dc05f15930799210ec050c5103",
    "tiktoken.model in the Hub repository moonshotai/Kimi-K2-Instruct",
    "4dcc59a98d06",
)
_HUNYUAN = RankFile(
    "hy.tiktoken",
    127957,
    "51e1bf20514dc78d5496f9b791af3127eadcc906c830184bf954d5b11d60573f",
    "hy.tiktoken in a Hunyuan model's repository",
    known_by_size=True,
)
_GLM4 = RankFile(
    "glm4.tokenizer.model", 151329, "", "tokenizer.model in a GLM-4 model's repository", known_by_size=True
)

_END = "<|endoftext|>"
_LLAMA_ROLES = _roles(bos="<|begin_of_text|>", eos="<|end_of_text|>")
_WHISPER_FAMILY = Family(
    "whisper_multilingual",
    _WHISPER,
    GPT2_PATTERN,
    tokens.whisper(50257, 99),
    _roles(bos="<|startoftranscript|>", eos=_END),
    ("WhisperTokenizer", "whisper"),
)
_QWEN2_FAMILY = Family(
    "qwen2",
    _QWEN,
    QWEN_PATTERN,
    tokens.QWEN2,
    _roles(eos="<|im_end|>", pad=_END),
    ("Qwen2Tokenizer", "qwen2", "qwen2_moe"),
    nfc=True,
    not_special=tokens.QWEN_NOT_SPECIAL,
)
_HUNYUAN_FAMILY = Family(
    "hunyuan",
    _HUNYUAN,
    QWEN_PATTERN,
    tokens.HUNYUAN,
    _roles(bos="<|startoftext|>", eos=_END, pad="<|pad|>"),
    ("HYTokenizer",),
    class_code=("range(205)",),
    nfc=True,
)

# Where families share a file and nothing tells them apart, the first of them is assumed.
FAMILIES = {
    family.name: family
    for family in [
        Family("r50k_base", R50K, R50K_PATTERN, tokens.R50K),
        Family("gpt2", R50K, R50K_PATTERN, tokens.R50K, models=("GPT2Tokenizer", "gpt2")),
        Family("p50k_base", _P50K, R50K_PATTERN, tokens.R50K),
        Family("p50k_edit", _P50K, R50K_PATTERN, tokens.P50K_EDIT),
        Family("cl100k_base", _CL100K, CL100K_PATTERN, tokens.CL100K),
        Family("o200k_base", _O200K, O200K_PATTERN, tokens.O200K),
        Family(
            "o200k_harmony",
            _O200K,
            O200K_PATTERN,
            tokens.HARMONY,
            _roles(bos="<|startoftext|>", eos="<|return|>", pad=_END),
            ("gpt_oss",),
        ),
        Family(
            "llama3",
            _LLAMA3,
            LLAMA3_PATTERN,
            tokens.LLAMA3,
            _LLAMA_ROLES | _roles(pad="<|finetune_right_pad_id|>"),
            ("LlamaTokenizer", "llama", "mllama"),
            add_bos=True,
        ),
        Family(
            "llama4",
            _LLAMA4,
            O200K_PATTERN,
            tokens.LLAMA4,
            _LLAMA_ROLES | _roles(pad="<|finetune_right_pad|>"),
            ("llama4", "llama4_text"),
            add_bos=True,
        ),
        Family(
            "qwen",
            _QWEN,
            QWEN_PATTERN,
            tokens.QWEN,
            _roles(eos=_END, pad="<|extra_0|>"),
            ("QWenTokenizer", "qwen"),
            nfc=True,
        ),
        _QWEN2_FAMILY,
        replace(
            _QWEN2_FAMILY,
            name="qwen2_5",
            special_tokens=tokens.QWEN2_5,
            models=(*_QWEN2_FAMILY.models, "qwen2_5_vl"),
        ),
        replace(
            _QWEN2_FAMILY,
            name="qwen3",
            special_tokens=tokens.QWEN3,
            models=("Qwen2Tokenizer", "qwen3", "qwen3_moe", "qwen3_next", "qwen3_vl"),
        ),
        _WHISPER_FAMILY,
        replace(_WHISPER_FAMILY, name="whisper_v3", special_tokens=tokens.whisper(50257, 100)),
        replace(_WHISPER_FAMILY, name="whisper_english", file=R50K, special_tokens=tokens.whisper(50256, 99)),
        Family(
            "tekken",
            _TEKKEN,
            TEKKEN_PATTERN,
            tokens.TEKKEN,
            _roles(bos="<s>", eos="</s>", pad="<pad>", unk="<unk>"),
            ("LlamaTokenizer", "mistral", "mistral3", "ministral", "pixtral", "voxtral"),
            add_bos=True,
        ),
        Family(
            "kimi_k2",
            _KIMI,
            KIMI_PATTERN,
            tokens.KIMI,
            _roles(bos="[BOS]", eos="[EOS]", pad="[PAD]", unk="[UNK]"),
            ("TikTokenTokenizer", "kimi_k2"),
            reserved=tokens.KIMI_RESERVED,
        ),
        Family(
            "phi3_small",
            _CL100K,
            CL100K_PATTERN,
            tokens.PHI3_SMALL,
            _roles(bos=_END, eos=_END, pad="<|dummy_id_2|>"),
            ("Phi3SmallTokenizer", "phi3small"),
            pads_left=True,
        ),
        _HUNYUAN_FAMILY,
        replace(
            _HUNYUAN_FAMILY,
            name="hunyuan_large",
            special_tokens=tokens.HUNYUAN_LARGE,
            roles={**_HUNYUAN_FAMILY.roles, **_roles(bod="<|startoftext|>", eod=_END)},
            class_code=("add_bod_token=True", "add_eod_token=True"),
            add_bos=True,
            add_eos=True,
            marker_roles=("bod_token", "eod_token"),
        ),
        Family(
            "glm4",
            _GLM4,
            LLAMA3_PATTERN,
            tokens.GLM4,
            models=("ChatGLM4Tokenizer",),
            prefix=("[gMASK]", "<sop>"),
            pads_left=True,
        ),
    ]
}


def family_named(name: str) -> Family:
    """The family called `name` in any letter case. Raises ValueError, with the choices, if there is none."""
    if name.lower() not in FAMILIES:
        raise ValueError(f"There is no family named {name!r}. Choose from {', '.join(FAMILIES)}.")
    return FAMILIES[name.lower()]


def families_of(sha256: str) -> list[Family]:
    """The families whose rank file has this hash."""
    return [family for family in FAMILIES.values() if family.file.sha256 == sha256]
