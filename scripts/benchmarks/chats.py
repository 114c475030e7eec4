"""Labelling chats, beside the stock class's `apply_chat_template` and TRL's own preparation.

The chats are those of the ShareGPT file, in OpenAI's layout. Its 300 are too few, so each copy gets other
texts from the English corpus, of the same lengths, and keeps its tools and calls.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

from benchmarks.harness import OURS, Case, Job, Trial, read_corpus
from benchmarks.pipelines import stock

ROLES = {"human": "user", "gpt": "assistant", "observation": "tool"}
CHATS_A_MEGABYTE, WARM_UP_CHATS = 500, 20


def records(job: Job) -> tuple[list[dict], list[dict]]:
    """Warm-up chats and timed chats. Tools and arguments are JSON text, which Arrow stores unchanged."""
    originals = json.loads((job.data / "chat" / "sharegpt_tool_calls.json").read_text("utf-8"))
    text, place = " ".join(read_corpus(job.data, "en")), 0

    def messages(turns: list[dict]) -> Iterator[dict]:
        nonlocal place
        for turn in turns:
            if turn["from"] == "function_call":
                call = json.loads(turn["value"])
                call["arguments"] = json.dumps(call["arguments"], ensure_ascii=False)
                yield {"role": "assistant", "content": "", "tool_calls": [{"function": call}]}
            else:
                start, place = place, (place + len(turn["value"])) % len(text)
                yield {
                    "role": ROLES[turn["from"]],
                    "content": text[start : start + len(turn["value"])].strip(),
                }

    chats = [
        {"messages": list(messages(original["conversations"])), "tools": original["tools"]}
        for original in islice(cycle(originals), WARM_UP_CHATS + round(job.megabytes * CHATS_A_MEGABYTE))
    ]
    return chats[:WARM_UP_CHATS], chats[WARM_UP_CHATS:]


def map_trial(job: Job, function) -> Trial:
    """Without the tools, since a batched `apply_chat_template` takes one list for all its chats."""
    import datasets

    datasets.disable_progress_bars()
    warm_up, timed = ([datasets.Dataset.from_list(chats).remove_columns("tools")] for chats in records(job))
    return Trial(
        lambda dataset: dataset.map(function, batched=True),
        warm_up,
        timed,
        lambda dataset: dataset.data["input_ids"].to_pylist(),
    )


def our_map(job: Job) -> Trial:
    from hf_tiktoken.corpus import ChatEncoder

    return map_trial(job, ChatEncoder(job.folder))


def usual_map(job: Job) -> Trial:
    tokenizer = stock(job)
    return map_trial(
        job, lambda batch: {"input_ids": tokenizer.apply_chat_template(batch["messages"], return_dict=False)}
    )


def trainer_trial(job: Job, open_dataset, **options) -> Trial:
    """From a JSON Lines file to an `SFTTrainer` that is ready to train."""
    import datasets
    import transformers
    from trl import SFTConfig, SFTTrainer

    datasets.disable_progress_bars()
    tokenizer, scratch = stock(job), tempfile.TemporaryDirectory()
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "head_dim": 8}
    model = transformers.Qwen3ForCausalLM(transformers.Qwen3Config(**sizes))
    paths = [Path(scratch.name, f"{name}.jsonl") for name in ("warm_up", "timed")]
    for path, chats in zip(paths, records(job), strict=True):
        path.write_text("".join(json.dumps(chat) + "\n" for chat in chats))

    def prepare(path: Path):
        arguments = SFTConfig(scratch.name, max_length=None, use_cpu=True, bf16=False, **options)
        return SFTTrainer(model, arguments, train_dataset=open_dataset(path), processing_class=tokenizer)

    # TRL's edited template puts an empty <think> block in every reply, so its ids are not the model's own.
    return Trial(prepare, paths[:1], paths[1:], lambda trainer: len(trainer.train_dataset))


def from_json(path: Path):
    import datasets

    return datasets.Dataset.from_json(str(path), cache_dir=str(path.parent))


def our_command(job: Job) -> Trial:
    import datasets

    def encode(path: Path):
        rows = str(path.with_suffix(".parquet"))
        command = ["encode", path, "--chat", "-e", job.folder, "-o", rows]
        subprocess.run([sys.executable, "-m", "hf_tiktoken", *command], check=True, capture_output=True)
        return datasets.Dataset.from_parquet(rows, cache_dir=str(path.parent))

    return trainer_trial(job, encode)


def our_encoder(job: Job) -> Trial:
    from hf_tiktoken.corpus import ChatEncoder

    return trainer_trial(job, lambda path: from_json(path).map(ChatEncoder(job.folder), batched=True))


def trl_preparation(job: Job) -> Trial:
    return trainer_trial(job, from_json, assistant_only_loss=True)


CASES = [
    Case("datasets.map, 3,000 chats", {OURS: our_map, "stock class": usual_map}, ("en",), ("qwen3",), 6),
    *(
        Case(
            f"{name} to SFTTrainer, 10,000 chats",
            {OURS: ours, "TRL": trl_preparation},
            ("en",),
            ("qwen3",),
            20,
        )
        for name, ours in (("encode --chat", our_command), ("ChatEncoder", our_encoder))
    ),
]
