"""Training, extending and pruning. The count beside a time is the tokens of a sample under the result."""

import heapq
import json
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import partial
from itertools import groupby, pairwise
from typing import Any

from benchmarks.harness import OURS, Case, Job, Trial, batched, read_corpus

SIZE, N_NEW = 32768, 8000
END = "<|endoftext|>"


def texts_of(job: Job) -> list[str]:
    """`megabytes` is not used: these jobs take a whole corpus, or every tenth document of all of them."""
    names = ("en", "ja", "zh", "multi") if job.corpus in ("all", "a tenth") else (job.corpus,)
    texts = [text for name in names for text in read_corpus(job.data, name)]
    return texts[::10] if job.corpus == "a tenth" else texts


def trial(job: Job, make: Callable[[list[str]], Any], encode: Callable[[Any, list[str]], Any]) -> Trial:
    """Trainers break ties differently, so their results are compared by the count alone."""
    texts = texts_of(job)
    return Trial(make, [], [texts], lambda _: None, lambda result: sum(map(len, encode(result, texts[::50]))))


def ids_of(tokenizer: Any, texts: list[str]) -> list[list[int]]:
    return tokenizer(texts, add_special_tokens=False)["input_ids"]


def pattern_of(job: Job) -> str:
    from hf_tiktoken.vocab import FAMILIES

    return FAMILIES[job.vocabulary].pattern


def our_training(job: Job) -> Trial:
    from hf_tiktoken import TiktokenTokenizer, train_vocabulary  # noqa: F401  imports are not timed

    return trial(job, partial(train_vocabulary, vocab_size=SIZE, like=job.vocabulary), ids_of)


def rustbpe_training(job: Job) -> Trial:
    import rustbpe

    def train(texts: list[str]) -> Any:
        tokenizer = rustbpe.Tokenizer()
        tokenizer.train_from_iterator(iter(texts), SIZE, pattern=pattern_of(job))
        return tokenizer

    return trial(job, train, lambda tokenizer, texts: tokenizer.batch_encode(texts))


def tokenizers_training(job: Job) -> Trial:
    from tokenizers import Tokenizer, models, pre_tokenizers, trainers

    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = Tokenizer.from_file(str(job.folder / "tokenizer.json")).pre_tokenizer
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=SIZE, initial_alphabet=alphabet, show_progress=False)
    train = partial(tokenizer.train_from_iterator, trainer=trainer)
    return trial(job, train, lambda _, texts: tokenizer.encode_batch_fast(texts))


def gigatoken_training(job: Job) -> Trial:
    """It has only GPT-2's pattern."""
    import gigatoken
    import tiktoken

    def train(texts: list[str]) -> Any:
        return gigatoken.train_bpe(END.join(texts).encode(), SIZE, [END], separator=END.encode())[0]

    def encode(tokens: dict[int, bytes], texts: list[str]) -> list[list[int]]:
        ranks = {token: id_ for id_, token in tokens.items()}
        encoding = tiktoken.Encoding("new", pat_str=pattern_of(job), mergeable_ranks=ranks, special_tokens={})
        return encoding.encode_ordinary_batch(texts)

    return trial(job, train, encode)


def our_change(job: Job, name: str, **options: int) -> Trial:
    import hf_tiktoken

    return trial(
        job, partial(getattr(hf_tiktoken, name), hf_tiktoken.load(job.vocabulary), **options), ids_of
    )


def plain_change(job: Job, change: Callable[[Any, dict[str, Any], list[str]], None]) -> Trial:
    """`change` edits the parsed tokenizer.json, using the stock backend and plain Python."""
    from tokenizers import Tokenizer
    from transformers import PreTrainedTokenizerFast

    backend = Tokenizer.from_file(str(job.folder / "tokenizer.json"))

    def make(texts: list[str]) -> Any:
        saved = json.loads(backend.to_str()) | {"post_processor": None}
        change(backend, saved["model"], texts)
        return PreTrainedTokenizerFast(tokenizer_object=Tokenizer.from_str(json.dumps(saved)))

    return trial(job, make, ids_of)


def extend_plainly(backend: Any, model: dict[str, Any], texts: list[str]) -> None:
    """The usual trainer: a heap of pair counts, and for each pair the pieces that hold it."""
    occurrences = Counter(
        tuple(token for _, token in piece)
        for batch in batched(texts, 1000)
        for row in backend.encode_batch(batch, add_special_tokens=False)
        for _, piece in groupby(zip(row.word_ids, row.tokens, strict=True), lambda pair: pair[0])
    )
    pieces, weights = list(map(list, occurrences)), list(occurrences.values())
    counts, holders = Counter(), defaultdict(set)

    def tally(index: int, sign: int) -> None:
        for pair in pairwise(pieces[index]):
            counts[pair] += sign * weights[index]
            holders[pair].add(index)

    for index in range(len(pieces)):
        tally(index, 1)
    heap, size = sorted((-count, pair) for pair, count in counts.items()), len(model["vocab"]) + N_NEW
    while len(model["vocab"]) < size:
        count, pair = heapq.heappop(heap)
        if -count != counts[pair]:
            heapq.heappush(heap, (-counts[pair], pair))
            continue
        token, new_pairs = "".join(pair), set()
        model["vocab"].setdefault(token, len(model["vocab"]))
        model["merges"].append(pair)
        for index in list(holders[pair]):
            tally(index, -1)
            piece, place = pieces[index], 0
            while place < len(piece) - 1:
                if (piece[place], piece[place + 1]) == pair:
                    piece[place : place + 2] = [token]
                place += 1
            tally(index, 1)
            new_pairs.update(other for other in pairwise(piece) if token in other)
        for other in new_pairs:
            heapq.heappush(heap, (-counts[other], other))


def prune_plainly(backend: Any, model: dict[str, Any], texts: list[str]) -> None:
    used = set()
    for batch in batched(texts, 1000):
        for row in backend.encode_batch_fast(batch, add_special_tokens=False):
            used.update(row.ids)
    parts = {left + right: (left, right) for left, right in model["merges"]}
    waiting = [token for token, id_ in model["vocab"].items() if id_ in used or len(token) == 1]
    kept = set()
    while waiting:
        if (token := waiting.pop()) not in kept:
            kept.add(token)
            waiting += parts.get(token, ())
    model["vocab"] = {token: id_ for id_, token in enumerate(sorted(kept, key=model["vocab"].get))}
    model["merges"] = [pair for pair in model["merges"] if "".join(pair) in kept]


TRAINERS = {OURS: our_training, "rustbpe": rustbpe_training, "tokenizers": tokenizers_training}
EXTENDERS = {
    OURS: partial(our_change, name="extend_vocabulary", n_tokens=N_NEW),
    "plain loop": partial(plain_change, change=extend_plainly),
}
PRUNERS = {
    OURS: partial(our_change, name="prune_vocabulary"),
    "plain loop": partial(plain_change, change=prune_plainly),
}
CASES = [
    Case(f"{work}, {label}", contenders, corpora, (vocabulary,), cores=cores)
    for work, contenders, corpora, vocabulary in (
        ("train 32,768 tokens", TRAINERS, ("all",), "cl100k_base"),
        ("train 32,768 tokens", {OURS: our_training, "gigatoken": gigatoken_training}, ("all",), "r50k_base"),
        ("train on less text", {OURS: our_training}, ("a tenth",), "cl100k_base"),
        ("extend by 8,000 tokens", EXTENDERS, ("ja",), "llama3"),
        ("prune", PRUNERS, ("ja", "all"), "llama3"),
    )
    for cores, label in ((1, "one core"), (2, "two cores"))
]
