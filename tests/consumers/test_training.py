import functools
import json
import multiprocessing
import subprocess
import sys

import pytest
import transformers

from hf_tiktoken import TiktokenTokenizer, corpus, ner

torch = pytest.importorskip("torch")
datasets = pytest.importorskip("datasets")

TEXTS = ["We flew to New York", "Rome is old", "彼は東京にいる", "no place here"]
SPANS = [[(11, 19, "LOC")], [(0, 4, "LOC")], [(2, 4, "LOC")], []]

MAP_IN_TWO_PROCESSES = """
import json, sys, datasets
from hf_tiktoken import load
from hf_tiktoken.corpus import BatchEncoder

tokenizer = load("gpt2", engine="compiled")
if sys.argv[2] == "used before":
    tokenizer(["some other text"], truncation=True, max_length=2)
dataset = datasets.load_from_disk(sys.argv[1])
functions = (lambda batch: tokenizer(batch["text"]), BatchEncoder(tokenizer))
results = [dataset.map(function, batched=True, num_proc=2) for function in functions]
print(json.dumps([list(result["input_ids"]) for result in results]))
"""


def test_trainer_learns_and_its_checkpoint_reloads(padded, tagger, tmp_path):
    pytest.importorskip("accelerate")
    labels = tagger.config.id2label
    spans = [[dict(zip(("start", "end", "label"), span, strict=True)) for span in row] for row in SPANS]
    dataset = datasets.Dataset.from_dict({"text": TEXTS, "spans": spans}).map(
        lambda batch: ner.encode_spans(padded, batch["text"], batch["spans"], labels), batched=True
    )
    trainer = transformers.Trainer(
        tagger,
        transformers.TrainingArguments(tmp_path, max_steps=50, learning_rate=2e-2, use_cpu=True),
        data_collator=transformers.DataCollatorForTokenClassification(padded),
        train_dataset=dataset,
        processing_class=padded,
    )
    trainer.train()
    predictions = trainer.predict(dataset).predictions.argmax(-1)
    assert ner.decode_spans(ner.encode_spans(padded, TEXTS), predictions, labels) == SPANS

    reloaded = transformers.AutoTokenizer.from_pretrained(tmp_path / "checkpoint-50")
    model = transformers.AutoModelForTokenClassification.from_pretrained(tmp_path / "checkpoint-50")
    assert isinstance(reloaded, TiktokenTokenizer)
    batch = ner.encode_spans(reloaded, TEXTS, padding=True, return_tensors="pt").to("cpu")
    assert ner.decode_spans(batch, model(**batch).logits.argmax(-1), labels) == SPANS


def test_language_modelling_keeps_the_label_of_eos(padded):
    rows = [padded(text + padded.eos_token) for text in ("Hello world", "Hello")]
    batch = transformers.DataCollatorForLanguageModeling(padded, mlm=False)(rows)
    assert batch["labels"].tolist() == [[15496, 995, 50256], [15496, 50256, -100]]


@pytest.mark.parametrize("name", ["cl100k_base", "o200k_base", "llama3"])
def test_the_default_padding_token_leaves_eos_its_label(tokenizer, name):
    plain = tokenizer(name)
    rows = [plain(text + plain.eos_token) for text in ("Hello world", "Hello")]
    labels = transformers.DataCollatorForLanguageModeling(plain, mlm=False)(rows)["labels"]
    assert labels[1, -2:].tolist() == [plain.eos_token_id, -100]


def test_collators_that_pad_by_length_keep_the_label_of_an_eos_that_also_pads(tokenizer):
    gpt2 = tokenizer()
    assert gpt2.pad_token_id == gpt2.eos_token_id
    rows = [{"input_ids": ids, "labels": ids} for ids in ([15496, 995, 50256], [15496, 50256])]
    for collate in (transformers.DataCollatorForSeq2Seq(gpt2), corpus.collate_chats):
        assert collate(rows)["labels"].tolist() == [[15496, 995, 50256], [15496, 50256, -100]]


def test_whole_word_masking_masks_whole_words(tokenizer):
    masking = tokenizer(trim_offsets=True, pad_token="<|pad|>", mask_token="<|mask|>")
    row = masking("Xerxes left Amsterdamville", return_offsets_mapping=True, return_special_tokens_mask=True)
    collator = transformers.DataCollatorForLanguageModeling(
        masking, whole_word_mask=True, mlm_probability=0.5, mask_replace_prob=1, random_replace_prob=0, seed=1
    )
    masked = collator([dict(row) for _ in range(100)])["input_ids"] == masking.mask_token_id
    choices = (False, True)
    assert set(map(tuple, masked.tolist())) == {
        (a, a, a, b, c, c) for a in choices for b in choices for c in choices
    }


@pytest.mark.parametrize(
    "options", [{}, {"pad_to_multiple_of": 8}, {"padding": "max_length", "max_length": 20}]
)
def test_the_padding_collator(padded, oracle, options):
    batch = transformers.DataCollatorWithPadding(padded, **options)([padded(text) for text in TEXTS])
    rows = oracle("gpt2").encode_batch(TEXTS)
    multiple = options.get("pad_to_multiple_of", 1)
    width = options.get("max_length") or -(-max(map(len, rows)) // multiple) * multiple
    assert batch["input_ids"].tolist() == [row + [padded.pad_token_id] * (width - len(row)) for row in rows]
    assert batch["attention_mask"].tolist() == [[1] * len(row) + [0] * (width - len(row)) for row in rows]


@pytest.mark.parametrize("method", sorted({"fork", "spawn"} & set(multiprocessing.get_all_start_methods())))
def test_data_loader_workers_tokenize(padded, oracle, method):
    padded(TEXTS * 20_000)  # starts any threads before the fork
    collate = functools.partial(padded, padding=True, return_tensors="pt")
    loader = torch.utils.data.DataLoader(
        TEXTS, batch_size=2, collate_fn=collate, num_workers=2, multiprocessing_context=method, timeout=200
    )
    rows = [ids[ids != padded.pad_token_id].tolist() for batch in loader for ids in batch["input_ids"]]
    assert rows == oracle("gpt2").encode_batch(TEXTS)


def test_map_in_two_processes_is_cached_for_the_next_run(oracle, tmp_path):
    datasets.Dataset.from_dict({"text": TEXTS}).save_to_disk(tmp_path)
    caches = []
    for history in ("fresh", "used before"):
        printed = subprocess.check_output([sys.executable, "-c", MAP_IN_TWO_PROCESSES, tmp_path, history])
        assert json.loads(printed) == [oracle("gpt2").encode_batch(TEXTS)] * 2
        caches.append({path: path.stat().st_mtime_ns for path in tmp_path.glob("cache-*")})
    assert len(caches[0]) == 4
    assert caches[1] == caches[0]


def test_a_retrained_tokenizer_works(tokenizer, tmp_path):
    retrained = tokenizer().train_new_from_iterator(
        ["東京タワー zyxwv 2024"] * 50, vocab_size=300, show_progress=False
    )
    text = "東京タワー zyxwv, unseen 🦜"
    ids = retrained(text)["input_ids"]
    assert len(retrained) <= 300
    assert len(retrained("東京タワー zyxwv")["input_ids"]) == 2
    assert ids == retrained.backend_tokenizer.encode(text).ids
    assert retrained.decode([*ids, retrained.eos_token_id]) == text + "<|endoftext|>"
    retrained.save_pretrained(tmp_path)
    assert transformers.AutoTokenizer.from_pretrained(tmp_path)(text)["input_ids"] == ids
