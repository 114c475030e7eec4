"""Short jobs in a new process with default settings, where the engine's start and loading count."""

from functools import partial

from benchmarks.encoding import SENTENCE, STOCK, among, empty_the_cache, input_ids, open_class, same, tensors
from benchmarks.harness import OURS, Case, Job, Trial, batched

PADDED = {"padding": True, "return_offsets_mapping": True, "return_tensors": "np"}


def use_cache(state: str, job: Job) -> None:
    if state == "empty":
        empty_the_cache(job)


def engine_start(cache: str, job: Job) -> Trial:
    """From a name to the first ids, as every tool and command starts. It includes finding the rank file."""
    from hf_tiktoken.engine import open_encoder

    use_cache(cache, job)
    return Trial(lambda name: open_encoder(name).ids_of(SENTENCE), [], [job.vocabulary], same)


def loading(way: str, cache: str, name: str, job: Job) -> Trial:
    """The stock class always reads the saved folder. What was loaded is kept, so freeing it is not timed."""
    from transformers import PreTrainedTokenizerFast

    from hf_tiktoken import TiktokenTokenizer, load, speed_up

    stock = partial(PreTrainedTokenizerFast.from_pretrained, job.folder)
    ways = {
        "load": partial(load, job.vocabulary),
        "from_pretrained": partial(TiktokenTokenizer.from_pretrained, job.folder),
        "from_pretrained, speed_up": lambda: speed_up(stock()),
    }
    use_cache(cache, job)

    def run(open_tokenizer):
        tokenizer = open_tokenizer()
        return tokenizer, tokenizer(SENTENCE)

    return Trial(run, [], [ways[way] if name == OURS else stock], lambda result: input_ids(result[1]))


def first_job(counted: str, cache: str, name: str, job: Job) -> Trial:
    """Batches of 64, padded, with offsets. `counted` says what else falls within the time."""
    from hf_tiktoken import TiktokenTokenizer

    use_cache(cache, job)
    if counted == "loading":
        tokenizer = None
    elif counted == "the engine's start" and name == OURS:
        # The engine normally starts during loading. This puts that off until the first call.
        tokenizer = TiktokenTokenizer.from_pretrained(job.folder, engine="tokenizers")
        tokenizer.engine = "auto"
    else:
        tokenizer = open_class(name, job)

    def run(texts):
        nonlocal tokenizer
        if tokenizer is None:
            tokenizer = open_class(name, job)
        return tokenizer(texts, **PADDED)

    return Trial(run, [], batched(job.texts()[1] if job.megabytes else [SENTENCE], 64), tensors)


def job_case(megabytes: float, counted: str, cache: str, corpora=("en",)) -> Case:
    size = f"{megabytes} MB in padded batches of 64" if megabytes else "one sentence"
    contenders = among(partial(first_job, counted, cache), STOCK)
    return Case(f"{size}; with {counted}; cache {cache}", contenders, corpora, megabytes=megabytes)


CACHES = ("filled", "empty")
CASES = [
    *(Case(f"engine start; cache {c}", {OURS: partial(engine_start, c)}, ("en",)) for c in CACHES),
    *(
        Case(f"{way} and a first call; cache {cache}", among(partial(loading, way, cache), STOCK), ("en",))
        for way in ("load", "from_pretrained", "from_pretrained, speed_up")
        for cache in CACHES
    ),
    *(job_case(size, "nothing else", "filled") for size in (0, 0.1, 1.5)),
    *(job_case(size, "the engine's start", "filled") for size in (0, 0.1, 1.5)),
    job_case(1.5, "the engine's start", "empty"),
    *(job_case(1.5, "loading", cache, ("en", "zh", "ja")) for cache in CACHES),
]
