"""`speed_up` on SentencePiece BPE, WordPiece and Unigram tokenizers. "stock" is what AutoTokenizer gives."""

from functools import partial

from benchmarks.encoding import STOCK, among, input_ids, on_batches, open_tokie, same
from benchmarks.entities import entity_trial, spans_by_loop
from benchmarks.harness import OURS, Case, Job, Trial
from benchmarks.single_calls import SIZES, pieces
from benchmarks.sped_up import lists, lists_fastokens, offsets, open_model

BERT, XLM_R = "google-bert/bert-base-uncased", "FacebookAI/xlm-roberta-base"
MODELS = ("gemma3", "llama2", BERT, XLM_R)
TURNS = 60


def lists_splintr(job: Job) -> Trial:
    import splintr

    return on_batches(job, splintr.from_json(str(job.folder / "tokenizer.json")).encode_batch, same)


def lists_gigatoken(job: Job) -> Trial:
    """Its own interface adds no special tokens, so they are put around each row when it is checked."""
    import gigatoken

    before, after = open_model(OURS, job)._encoder().markers(eos=False)
    encode = gigatoken.Tokenizer.from_json((job.folder / "tokenizer.json").read_bytes()).encode_batch_list
    return on_batches(job, encode, lambda rows: [before + row + after for row in rows])


def lists_nanotoken(job: Job) -> Trial:
    import nanotoken

    return on_batches(job, nanotoken.Tokenizer(str(job.folder / "tokenizer.json")).encode_batch_list, same)


def lists_tokie(job: Job) -> Trial:
    encode = open_tokie(job).encode_batch
    return on_batches(job, lambda texts: [row.ids for row in encode(texts)], same)


def ids_alone(name: str, job: Job) -> Trial:
    """As the peers' own interfaces, this builds no masks."""
    run = partial(open_model(name, job), return_attention_mask=False, return_token_type_ids=False)
    return on_batches(job, run, input_ids)


def sentences(name: str, job: Job) -> Trial:
    return Trial(open_model(name, job), *pieces(job, SIZES["sentence"]), dict)


def spans(name: str, job: Job) -> Trial:
    from hf_tiktoken import ner

    label = partial(ner.encode_spans, misaligned="expand") if name == OURS else spans_by_loop
    return entity_trial(job, partial(label, open_model(name, job)), slice(2))


def starting(name: str, job: Job) -> Trial:
    """`speed_up` with its tables cached, beside loading the tokenizer that it is given."""
    from hf_tiktoken import speed_up

    load = partial(open_model, STOCK, job)
    start = partial(speed_up, load()) if name == OURS else load
    return Trial(lambda _: start(), [], [None], lambda tokenizer: tokenizer.encode("It works."))


def growing_chat(name: str, job: Job) -> Trial:
    """A long chat that is encoded whole after each turn, as a server does."""
    if name == OURS:
        encode = open_model(name, job).encode
    else:
        import fastokens

        peer = fastokens.Tokenizer.from_file(str(job.folder / "tokenizer.json"))
        encode = lambda text: peer.encode(text).ids  # noqa: E731
    turns = [f"<|im_start|>user\n{text}<|im_end|>\n" for text in job.texts()[1]]
    chats = ["".join(turns[:count]) for count in range(len(turns) - TURNS, len(turns))]
    return Trial(encode, chats[:1], chats[1:], same)


PEERS = {
    "splintr": lists_splintr,
    "fastokens": lists_fastokens,
    "gigatoken": lists_gigatoken,
    "nanotoken": lists_nanotoken,
    "tokie": lists_tokie,
}
ON_TEXT = {"corpora": ("en", "zh", "ja", "multi"), "vocabularies": MODELS, "shows_throughput": True}
CASES = [
    Case("id lists", among(ids_alone, **PEERS), **ON_TEXT),
    Case("id lists with masks", among(lists, STOCK), **ON_TEXT, megabytes=1.5),
    Case("lists with offsets", among(offsets, STOCK), **ON_TEXT, megabytes=1.5),
    Case("one sentence: tok(text)", among(sentences, STOCK), ("en", "ja"), MODELS, megabytes=0.3),
    Case("NER labels from spans", among(spans, STOCK), ("wnut17", "uner_zh"), (BERT, XLM_R)),
    Case("speed_up beside loading", among(starting, STOCK), ("en",), MODELS),
    Case("a chat after each turn", among(growing_chat, "fastokens"), ("en",), ("qwen3",), megabytes=0.35),
]
