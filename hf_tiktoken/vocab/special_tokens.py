"""Each family's special tokens and their ids, as its maker's own tokenizer defines them."""

from collections.abc import Iterable, Mapping


def _run(first_id: int, *groups: Iterable[str]) -> dict[str, int]:
    """Consecutive ids for the names in `groups`."""
    return {name: id_ for id_, name in enumerate((name for group in groups for name in group), first_id)}


def _tags(names: str) -> list[str]:
    return [f"<|{name}|>" for name in names.split()]


def _numbered(stem: str, start: int, stop: int) -> list[str]:
    return [f"<|{stem}_{number}|>" for number in range(start, stop)]


def fill_reserved(named: Mapping[str, int], template: str, ids: range) -> dict[str, int]:
    """`named`, with a reserved name for each of `ids` that it leaves out."""
    names = {id_: name for name, id_ in named.items()}
    return {names.get(id_) or template.format(id_): id_ for id_ in ids}


_FIM = _tags("fim_prefix fim_middle fim_suffix")
_HARMONY_NAMES = {
    **_run(199998, _tags("startoftext endoftext")),
    **_run(200002, _tags("return constrain reserved_200004 channel start end message")),
    "<|call|>": 200012,
    "<|endofprompt|>": 200018,
}
LLAMA3 = _run(
    128000,
    _tags("begin_of_text end_of_text"),
    _numbered("reserved_special_token", 0, 2),
    _tags("finetune_right_pad_id step_id start_header_id end_header_id eom_id eot_id python_tag image"),
    _numbered("reserved_special_token", 2, 246),
)
LLAMA4 = _run(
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
KIMI_RESERVED = "<|reserved_token_{}|>"

R50K = {"<|endoftext|>": 50256}
P50K_EDIT = R50K | _run(50281, _FIM)
CL100K = _run(100257, _tags("endoftext"), _FIM) | {"<|endofprompt|>": 100276}
O200K = {"<|endoftext|>": 199999, "<|endofprompt|>": 200018}
HARMONY = fill_reserved(_HARMONY_NAMES, "<|reserved_{}|>", range(199998, 201088))
TEKKEN = fill_reserved(TEKKEN_NAMES, TEKKEN_RESERVED, range(1000))
KIMI = fill_reserved(_KIMI_NAMES, KIMI_RESERVED, range(163584, 163840))
PHI3_SMALL = _run(
    100256,
    _tags("dummy_id_2 endoftext"),
    _FIM,
    _tags("system user assistant dummy_id_0 dummy_id_1 end"),
    _numbered("dummy_id", 3, 12),
    _tags("endofprompt"),
    _numbered("dummy_id", 12, 87),
)
HUNYUAN_LARGE = _run(127957, _tags("endoftext startoftext bos eos pad"), _numbered("extra", 0, 204))
HUNYUAN = HUNYUAN_LARGE | {"<|extra_204|>": 128166}
GLM4 = _run(
    151329,
    ["<|endoftext|>", "[MASK]", "[gMASK]", "[sMASK]", "<sop>", "<eop>"],
    _tags("system user assistant observation begin_of_image end_of_image begin_of_video end_of_video"),
)

QWEN2 = _run(151643, _tags("endoftext im_start im_end"))
QWEN = QWEN2 | _run(151646, _numbered("extra", 0, 205))
QWEN2_5 = QWEN2 | _run(
    151646,
    _tags("object_ref_start object_ref_end box_start box_end quad_start quad_end"),
    _tags("vision_start vision_end vision_pad image_pad video_pad"),
    ["<tool_call>", "</tool_call>"],
    _FIM,
    _tags("fim_pad repo_name file_sep"),
)
QWEN3 = QWEN2_5 | _run(151665, ["<tool_response>", "</tool_response>", "<think>", "</think>"])
QWEN_NOT_SPECIAL = frozenset(name for name, id_ in QWEN3.items() if id_ >= QWEN3["<tool_call>"])

_WHISPER_LANGUAGES = _tags(
    "en zh de es ru ko fr ja pt tr pl ca nl ar sv it id hi fi vi he uk el ms cs ro da hu ta no th ur hr "
    "bg lt la mi ml cy sk te fa lv bn sr az sl kn et mk br eu is hy ne mn bs kk sq sw gl mr pa si km sn "
    "yo so af oc ka be tg sd gu am yi lo uz fo ht ps tk nn mt sa lb my bo tl mg as tt haw ln ha ba jw su yue"
)
_WHISPER_TIMES = [f"<|{step * 0.02:.2f}|>" for step in range(1501)]


def whisper(first_id: int, n_languages: int) -> dict[str, int]:
    """Whisper's tokens. The languages come early, so one more of them moves every later id."""
    return _run(
        first_id,
        _tags("endoftext startoftranscript"),
        _WHISPER_LANGUAGES[:n_languages],
        _tags("translate transcribe startoflm startofprev nospeech notimestamps"),
        _WHISPER_TIMES,
    )
