"""Label alignment, beside the loops that people write around the stock class."""

import functools
import random

from labelled_sets import read_entities, read_questions

from benchmarks.harness import OURS, Case, Job, Trial, batched

BATCH = 1000
WINDOWS = {"max_length": 384, "stride": 128}


def ours(job: Job):
    from hf_tiktoken import load

    return load(job.vocabulary)


def stock(job: Job):
    from transformers import PreTrainedTokenizerFast

    return PreTrainedTokenizerFast.from_pretrained(job.folder)


def labelled_trial(examples: list, run, *keys: str, size: int = BATCH) -> Trial:
    """`run` takes a batch's fields as arguments. The first 200 examples are for warming up."""
    batches = [[list(field) for field in zip(*batch, strict=True)] for batch in batched(examples[200:], size)]
    warm_up = [list(field) for field in zip(*examples[:200], strict=True)]
    return Trial(
        lambda fields: run(*fields),
        [warm_up],
        batches,
        lambda result: [result[key] for key in ("input_ids", *keys)],
    )


def entity_trial(job: Job, run, fields: slice, size: int = BATCH) -> Trial:
    sentences = read_entities(job.data, job.corpus)
    random.Random(0).shuffle(sentences)
    labels = sentences.labels
    return labelled_trial(
        [sentence[fields] for sentence in sentences],
        functools.partial(run, labels=labels),
        "labels",
        size=size,
    )


def our_spans(job: Job, size: int = BATCH) -> Trial:
    from hf_tiktoken import ner

    return entity_trial(
        job, functools.partial(ner.encode_spans, ours(job), misaligned="expand"), slice(2), size
    )


def spans_by_loop(tokenizer, texts, spans, labels):
    ids = {name: index for index, name in enumerate(labels)}
    batch = tokenizer(texts, return_offsets_mapping=True)
    batch["labels"] = []
    for offsets, entities in zip(batch["offset_mapping"], spans, strict=True):
        row = [0 if end else -100 for _, end in offsets]
        for start, end, kind in entities:
            prefix = "B-"
            for index, (token_start, token_end) in enumerate(offsets):
                if token_start < end and token_end > start and not row[index]:
                    row[index], prefix = ids[prefix + kind], "I-"
        batch["labels"].append(row)
    return batch


def loop_spans(job: Job, size: int = BATCH) -> Trial:
    return entity_trial(job, functools.partial(spans_by_loop, stock(job)), slice(2), size)


def our_words(job: Job, size: int = BATCH) -> Trial:
    from hf_tiktoken import ner

    # The loop uses one separator throughout. Our default would keep the spaces inside foreign names.
    options = {"word_separator": ""} if job.corpus == "uner_zh" else {}
    return entity_trial(job, functools.partial(ner.encode_words, ours(job), **options), slice(2, 4), size)


def loop_words(job: Job, size: int = BATCH) -> Trial:
    tokenizer = stock(job)

    def run(sentences, tags, labels):
        ids = {name: index for index, name in enumerate(labels)}
        if job.corpus != "uner_zh":
            sentences = [words[:1] + [" " + word for word in words[1:]] for words in sentences]
        batch = tokenizer(sentences, is_split_into_words=True)
        batch["labels"] = []
        for index, word_tags in enumerate(tags):
            row, previous = [], None
            for word in batch.word_ids(index):
                row.append(-100 if word is None or word == previous else ids[word_tags[word]])
                previous = word
            batch["labels"].append(row)
        return batch

    return entity_trial(job, run, slice(2, 4), size)


def answer_trial(job: Job, run) -> Trial:
    return labelled_trial(read_questions(job.data, job.corpus), run, "start_positions", "end_positions")


def our_answers(job: Job) -> Trial:
    from hf_tiktoken import ner

    return answer_trial(job, functools.partial(ner.encode_answers, ours(job), misaligned="expand", **WINDOWS))


def loop_answers(job: Job) -> Trial:
    tokenizer = stock(job)
    options = {"truncation": "only_second", "return_overflowing_tokens": True, "return_offsets_mapping": True}

    def run(questions, contexts, answers):
        batch = tokenizer(questions, contexts, **options, **WINDOWS)
        batch["start_positions"], batch["end_positions"] = [], []
        for row, example in enumerate(batch["overflow_to_sample_mapping"]):
            offsets, (start, end) = batch["offset_mapping"][row], answers[example]
            first, last = batch.sequence_ids(row).index(1), len(offsets) - 1
            if offsets[first][0] > start or offsets[last][1] < end:
                first = last = 0
            else:
                while offsets[first][1] <= start:
                    first += 1
                while offsets[last][0] >= end:
                    last -= 1
            batch["start_positions"].append(first)
            batch["end_positions"].append(last)
        return batch

    return answer_trial(job, run)


CASES = [
    Case(
        "NER labels from spans",
        {OURS: our_spans, "stock class and a loop": loop_spans},
        ("wnut17", "uner_zh", "stockmark"),
    ),
    Case(
        "NER labels from spans, one sentence a call",
        {
            OURS: functools.partial(our_spans, size=1),
            "stock class and a loop": functools.partial(loop_spans, size=1),
        },
        ("uner_en", "uner_zh"),
    ),
    Case(
        "NER labels from word tags",
        {OURS: our_words, "stock class and a loop": loop_words},
        ("wnut17", "uner_zh"),
    ),
    Case(
        "answer positions",
        {OURS: our_answers, "stock class and a loop": loop_answers},
        ("xquad.en", "xquad.zh"),
    ),
    Case(
        "NER labels from word tags, one sentence a call",
        {
            OURS: functools.partial(our_words, size=1),
            "stock class and a loop": functools.partial(loop_words, size=1),
        },
        ("uner_en", "uner_zh"),
    ),
]
