"""What programs do around their calls, on Qwen3: edits, hashing, sanitized chats, and reading the backend."""

from functools import partial

from benchmarks.encoding import STOCK, among, same
from benchmarks.harness import OURS, Case, Job, Trial
from benchmarks.single_calls import SIZES, pieces

LOADED = "load"


def open_model(name: str, job: Job):
    """Ours is `speed_up`'s."""
    from transformers import AutoTokenizer

    from hf_tiktoken import load, speed_up

    if name == LOADED:
        return load(job.folder)
    stock = AutoTokenizer.from_pretrained(job.folder)
    return speed_up(stock) if name == OURS else stock


def first_read(name: str, job: Job) -> Trial:
    tokenizer = open_model(name, job)
    return Trial(lambda id_: [tokenizer.convert_ids_to_tokens([id_]), tokenizer.vocab_size], [], [64], same)


def fingerprint(name: str, job: Job) -> Trial:
    from datasets.fingerprint import Hasher

    return Trial(Hasher.hash, [], [open_model(name, job)], len)


def sanitized_chat(name: str, job: Job) -> Trial:
    def chat_of(texts):
        return [{"role": ("user", "assistant")[i % 2], "content": text} for i, text in enumerate(texts)]

    apply = partial(
        open_model(name, job).apply_chat_template, sanitize_control_tokens=True, return_dict=False
    )
    return Trial(apply, *([chat_of(texts)] for texts in job.texts()), same)


def adding_tokens(name: str, job: Job) -> Trial:
    tokenizer = open_model(name, job)

    def run(numbered):
        token = f"<word {numbered[0]}>"
        tokenizer.add_tokens([token])
        return tokenizer(numbered[1] + token)["input_ids"]

    warm_up, timed = pieces(job, SIZES["sentence"])
    tokenizer(warm_up)
    return Trial(run, [], list(enumerate(timed[:300])), same)


def sentence(earlier_use: str, name: str, job: Job) -> Trial:
    tokenizer = open_model(name, job)
    if earlier_use == "ordinary use":
        tokenizer.pad([{"input_ids": [tokenizer.eos_token_id]}])
        tokenizer.apply_chat_template([{"role": "user", "content": tokenizer.convert_ids_to_tokens(64)}])
    else:
        tokenizer.backend_tokenizer.get_vocab_size()
    return Trial(tokenizer.encode, *pieces(job, SIZES["sentence"]), same)


def case(name: str, contender, megabytes: float = 0.3) -> Case:
    return Case(name, among(contender, STOCK, LOADED), ("en",), ("qwen3",), megabytes)


CASES = [
    case("first read of the vocabulary", first_read),
    case("fingerprint for datasets", fingerprint),
    case("a sanitized chat of 300 kB", sanitized_chat),
    case("add_tokens before each of 300 calls", adding_tokens),
    *(
        case(f"one sentence after {use}", partial(sentence, use))
        for use in ("ordinary use", "reading the backend")
    ),
]
