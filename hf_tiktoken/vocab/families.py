"""What a rank file does not say: each family's pattern and special tokens, and where its file is found."""

import base64
import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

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


@dataclass(frozen=True)
class RankFile:
    name: str
    n_ranks: int
    sha256: str
    """Of the file as its maker ships it: one line a token, in rank order."""
    origin: str
    """A download address, or where a person can get the file."""


@dataclass(frozen=True)
class Family:
    name: str
    file: RankFile
    pattern: str
    special_tokens: Mapping[str, int] = field(repr=False)
    roles: Mapping[str, str] = field(default_factory=lambda: {"eos_token": "<|endoftext|>"})
    add_bos: bool = False
    nfc: bool = False


def _run(first_id: int, *groups: Iterable[str]) -> dict[str, int]:
    return {name: id_ for id_, name in enumerate((name for group in groups for name in group), first_id)}


def _tags(names: str) -> list[str]:
    return [f"<|{name}|>" for name in names.split()]


def _numbered(stem: str, start: int, stop: int) -> list[str]:
    return [f"<|{stem}_{number}|>" for number in range(start, stop)]


def fill_reserved(named: Mapping[str, int], template: str, ids: range) -> dict[str, int]:
    """`named`, with a reserved name for each of `ids` that it leaves out."""
    names = {id_: name for name, id_ in named.items()}
    return {names.get(id_) or template.format(id_): id_ for id_ in ids}


def _openai(name: str, n_ranks: int, sha256: str) -> RankFile:
    file = f"{name}.tiktoken"
    return RankFile(file, n_ranks, sha256, f"https://openaipublic.blob.core.windows.net/encodings/{file}")


R50K = _openai("r50k_base", 50256, "306cd27f03c1a714eca7108e03d66b7dc042abe8c258b44c199a7ed9838dd930")
_P50K = _openai("p50k_base", 50280, "94b5ca7dff4d00767bc256fdd1b27e5b17361d7b8a5f968547f9f23eb70d2069")
_CL100K = _openai("cl100k_base", 100256, "223921b76ee99bde995b7ff738513eef100fb51d18c93597a113bcffe865b2a7")
_O200K = _openai("o200k_base", 199998, "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d")
_LLAMA3 = RankFile(
    "llama3.tokenizer.model",
    128000,
    "82e9d31979e92ab929cd544440f129d9ecd797b69e327f80f17e1c50d5551b55",
    "llama3/tokenizer.model in Meta's llama-models package",
)
_LLAMA4 = RankFile(
    "llama4.tokenizer.model",
    200000,
    "d0bdbaf59b0762c8c807617e2d8ea51420eb1b1de266df2495be755c8e0ed6ed",
    "llama4/tokenizer.model in Meta's llama-models package",
)
_QWEN = RankFile(
    "qwen.tiktoken",
    151643,
    "b2b1b8dfb5cc5f024bafc373121c6aba3f66f9a5a0269e243470a1de16a33186",
    "utils/qwen.tiktoken in the qwen-agent package",
)
_WHISPER = RankFile(
    "multilingual.tiktoken",
    50257,
    "b34b360dbb493e781e479794586d661700670d65564001f23024971d1f2fa126",
    "assets/multilingual.tiktoken in the openai-whisper package",
)
_TEKKEN = RankFile(
    "tekken.json",
    130072,
    "e601c3eb93ff531d545cf3c4f73e1ad59da1c456c538ba2368733ec157315b23",
    "data/tekken_240718.json in the mistral-common package",
)
_KIMI = RankFile(
    "kimi_k2.tiktoken.model",
    163584,
    "b6c497a7469b33ced9c38afb1ad6e47f03f5e5dc05f15930799210ec050c5103",
    "tiktoken.model in the Hub repository moonshotai/Kimi-K2-Instruct",
)

_FIM = _tags("fim_prefix fim_middle fim_suffix")
_HARMONY_NAMES = {
    **_run(199998, _tags("startoftext endoftext")),
    **_run(200002, _tags("return constrain reserved_200004 channel start end message")),
    "<|call|>": 200012,
    "<|endofprompt|>": 200018,
}
_LLAMA3_SPECIALS = _run(
    128000,
    _tags("begin_of_text end_of_text"),
    _numbered("reserved_special_token", 0, 2),
    _tags("finetune_right_pad_id step_id start_header_id end_header_id eom_id eot_id python_tag image"),
    _numbered("reserved_special_token", 2, 246),
)
_LLAMA4_SPECIALS = _run(
    200000,
    _tags("begin_of_text end_of_text fim_prefix fim_middle fim_suffix header_start header_end eom eot step"),
    _numbered("text_post_train_reserved_special_token", 0, 6),
    _tags("python_start python_end finetune_right_pad"),
    _numbered("text_post_train_reserved_special_token", 8, 69),
    _tags("image_start image_end"),
    _numbered("vision_reserved_special_token", 0, 2),
    _tags("tile_x_separator tile_y_separator"),
    _numbered("vision_reserved_special_token", 2, 6),
    _tags("image vision_reserved_special_token_6 patch"),
    _numbered("vision_reserved_special_token", 7, 1048),
    _numbered("reasoning_reserved_special_token", 0, 8),
    _tags("reasoning_thinking_start reasoning_thinking_end"),
    _numbered("reserved_special_token", 0, 904),
)
_WHISPER_SPECIALS = _run(
    50257,
    _tags("endoftext startoftranscript"),
    _tags(
        "en zh de es ru ko fr ja pt tr pl ca nl ar sv it id hi fi vi he uk el ms cs ro da hu ta no th ur hr "
        "bg lt la mi ml cy sk te fa lv bn sr az sl kn et mk br eu is hy ne mn bs kk sq sw gl mr pa si km sn "
        "yo so af oc ka be tg sd gu am yi lo uz fo ht ps tk nn mt sa lb my bo tl mg as tt haw ln ha ba jw su"
    ),
    _tags("translate transcribe startoflm startofprev nospeech notimestamps"),
    (f"<|{step * 0.02:.2f}|>" for step in range(1501)),
)
TEKKEN_NAMES = _run(
    0,
    ["<unk>", "<s>", "</s>", "[INST]", "[/INST]", "[AVAILABLE_TOOLS]", "[/AVAILABLE_TOOLS]"],
    ["[TOOL_RESULTS]", "[/TOOL_RESULTS]", "[TOOL_CALLS]", "[IMG]", "<pad>", "[IMG_BREAK]", "[IMG_END]"],
    ["[PREFIX]", "[MIDDLE]", "[SUFFIX]", "[SYSTEM_PROMPT]", "[/SYSTEM_PROMPT]", "[TOOL_CONTENT]"],
)
TEKKEN_RESERVED = "<SPECIAL_{}>"
_KIMI_NAMES = {
    **_run(163584, ["[BOS]", "[EOS]"], _tags("im_end im_user im_assistant")),
    **_run(163590, _tags("start_header_id end_header_id")),
    **_run(163593, ["[EOT]"], _tags("im_system tool_calls_section_begin tool_calls_section_end")),
    **_run(163597, _tags("tool_call_begin tool_call_argument_begin tool_call_end")),
    "<|im_middle|>": 163601,
    **_run(163838, ["[UNK]", "[PAD]"]),
}
_LLAMA_ROLES = {"bos_token": "<|begin_of_text|>", "eos_token": "<|end_of_text|>"}
_R50K_FAMILY = Family("r50k_base", R50K, R50K_PATTERN, {"<|endoftext|>": 50256})

# Where families share a file, the first of them is the one that the file is recognised as.
FAMILIES = {
    family.name: family
    for family in [
        _R50K_FAMILY,
        replace(_R50K_FAMILY, name="gpt2"),
        replace(_R50K_FAMILY, name="p50k_base", file=_P50K),
        Family("p50k_edit", _P50K, R50K_PATTERN, {"<|endoftext|>": 50256, **_run(50281, _FIM)}),
        Family(
            "cl100k_base",
            _CL100K,
            CL100K_PATTERN,
            {**_run(100257, _tags("endoftext"), _FIM), "<|endofprompt|>": 100276},
        ),
        Family("o200k_base", _O200K, O200K_PATTERN, {"<|endoftext|>": 199999, "<|endofprompt|>": 200018}),
        Family(
            "o200k_harmony",
            _O200K,
            O200K_PATTERN,
            fill_reserved(_HARMONY_NAMES, "<|reserved_{}|>", range(199998, 201088)),
        ),
        Family(
            "llama3",
            _LLAMA3,
            LLAMA3_PATTERN,
            _LLAMA3_SPECIALS,
            {**_LLAMA_ROLES, "pad_token": "<|finetune_right_pad_id|>"},
            add_bos=True,
        ),
        Family(
            "llama4",
            _LLAMA4,
            O200K_PATTERN,
            _LLAMA4_SPECIALS,
            {**_LLAMA_ROLES, "pad_token": "<|finetune_right_pad|>"},
            add_bos=True,
        ),
        Family(
            "qwen",
            _QWEN,
            QWEN_PATTERN,
            _run(151643, _tags("endoftext im_start im_end"), _numbered("extra", 0, 205)),
            nfc=True,
        ),
        Family(
            "whisper_multilingual",
            _WHISPER,
            GPT2_PATTERN,
            _WHISPER_SPECIALS,
            {"bos_token": "<|startoftranscript|>", "eos_token": "<|endoftext|>"},
        ),
        Family(
            "tekken",
            _TEKKEN,
            TEKKEN_PATTERN,
            fill_reserved(TEKKEN_NAMES, TEKKEN_RESERVED, range(1000)),
            {"bos_token": "<s>", "eos_token": "</s>", "pad_token": "<pad>", "unk_token": "<unk>"},
            add_bos=True,
        ),
        Family(
            "kimi_k2",
            _KIMI,
            KIMI_PATTERN,
            fill_reserved(_KIMI_NAMES, "<|reserved_token_{}|>", range(163584, 163840)),
            {"bos_token": "[BOS]", "eos_token": "[EOS]", "pad_token": "[PAD]", "unk_token": "[UNK]"},
        ),
    ]
}


def family_named(name: str) -> Family:
    if name.lower() not in FAMILIES:
        raise ValueError(f"There is no family named {name!r}. Choose from {', '.join(FAMILIES)}.")
    return FAMILIES[name.lower()]


def family_with_hash(sha256: str) -> Family | None:
    return next((family for family in FAMILIES.values() if family.file.sha256 == sha256), None)


def recognise(ranks: Mapping[bytes, int]) -> Family | None:
    """The family that has exactly these ranks."""
    if all(len(ranks) != family.file.n_ranks for family in FAMILIES.values()):
        return None
    in_order = sorted(ranks, key=ranks.__getitem__)
    lines = (b"%s %d\n" % (base64.b64encode(token) or b"=", ranks[token]) for token in in_order)
    return family_with_hash(hashlib.sha256(b"".join(lines)).hexdigest())
