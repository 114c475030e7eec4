"""Train a small ConvBERT from scratch on Universal NER Chinese, and report entity F1 on its test sentences.

Example: python scripts/train_ner.py DATA --output ner-model
"""

import argparse
import os
import tempfile
from pathlib import Path

from datasets import Dataset
from labelled_sets import TAGGED, Sentence, read_tagged, types_of
from seqeval.metrics import classification_report
from transformers import (
    ConvBertConfig,
    ConvBertForTokenClassification,
    DataCollatorForTokenClassification,
    Trainer,
    TrainingArguments,
    set_seed,
)

from hf_tiktoken import load, ner


def character_tags(text: str, spans: list) -> list[str]:
    """Scoring characters, not tokens, counts an entity that the tokens cannot hold as a miss."""
    tags = ["O"] * len(text)
    for start, end, label in spans:
        tags[start:end] = [f"B-{label}"] + [f"I-{label}"] * (end - start - 1)
    return tags


def train(tokenizer, sentences: list[Sentence], labels: list[str], epochs: float, scratch: str) -> Trainer:
    texts, spans, _, _ = zip(*sentences, strict=True)
    batch = ner.encode_spans(tokenizer, texts, spans, labels, misaligned="expand")
    print(f"{len(batch.adjusted)} of {sum(map(len, spans))} training entities were moved to token edges")
    config = ConvBertConfig(
        vocab_size=len(tokenizer),
        pad_token_id=tokenizer.pad_token_id,
        embedding_size=32,
        hidden_size=64,
        conv_kernel_size=7,
        initializer_range=0.1,
        num_hidden_layers=2,
        num_attention_heads=4,
        intermediate_size=128,
        id2label=dict(enumerate(labels)),
    )
    trainer = Trainer(
        ConvBertForTokenClassification(config),
        TrainingArguments(
            scratch,
            num_train_epochs=epochs,
            per_device_train_batch_size=32,
            learning_rate=3e-3,
            warmup_steps=50,
            logging_strategy="epoch",
            save_strategy="no",
            use_cpu=True,
        ),
        data_collator=DataCollatorForTokenClassification(tokenizer),
        train_dataset=Dataset.from_dict(dict(batch)),
        processing_class=tokenizer,
    )
    trainer.train()
    return trainer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="folder with vocab/ and ner/")
    parser.add_argument("--encoding", default="cl100k_base")
    parser.add_argument("--epochs", type=float, default=15)
    parser.add_argument("--output", type=Path, help="where to save the model and its tokenizer")
    options = parser.parse_args()
    os.environ["HF_TIKTOKEN_VOCAB_DIR"] = str(options.data / "vocab")
    set_seed(0)

    tokenizer = load(options.encoding)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    training, _, test = (read_tagged(options.data / "ner" / file) for file in TAGGED["uner_zh"])
    labels = ner.label_names(types_of(training))
    with tempfile.TemporaryDirectory() as scratch:
        trainer = train(tokenizer, training, labels, options.epochs, scratch)
        if options.output:
            trainer.save_model(options.output)
        batch = ner.encode_spans(tokenizer, [sentence.text for sentence in test])
        logits = trainer.predict(Dataset.from_dict(dict(batch))).predictions

    found = ner.decode_spans(batch, logits.argmax(-1), labels)
    gold_tags = [character_tags(sentence.text, sentence.spans) for sentence in test]
    found_tags = [character_tags(sentence.text, spans) for sentence, spans in zip(test, found, strict=True)]
    print(classification_report(gold_tags, found_tags, digits=3, zero_division=0))


if __name__ == "__main__":
    main()
