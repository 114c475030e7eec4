"""Fine-tune a pretrained model on a labelled file, save it, load it again and tag raw text.

Example: python scripts/train_ner.py train.conll --test test.conll --output ner-model

Every fifth run of 25 examples is held out as development data. Choose settings by its score, and pass --test
only for the last run.
"""

import argparse
from pathlib import Path

from datasets import Dataset
from transformers import (
    AutoModelForTokenClassification,
    AutoTokenizer,
    DataCollatorForTokenClassification,
    Trainer,
    TrainingArguments,
    set_seed,
)

from hf_tiktoken import ner, speed_up

WINDOWS = {"truncation": True, "max_length": 256, "stride": 32, "return_overflowing_tokens": True}


def train(examples: ner.Examples, labels: list[str], options: argparse.Namespace) -> None:
    tokenizer = speed_up(AutoTokenizer.from_pretrained(options.model))
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    model = AutoModelForTokenClassification.from_pretrained(options.model, id2label=dict(enumerate(labels)))
    # The embeddings are half of a small model's weights, and a small set holds few of its tokens.
    model.get_input_embeddings().requires_grad_(False)
    batch = ner.encode_spans(
        tokenizer, examples.texts, examples.spans, labels, misaligned="expand", **WINDOWS
    )
    print(
        f"{len(batch.adjusted)} of {sum(map(len, examples.spans))} entities were adjusted to fit the tokens"
    )
    settings = TrainingArguments(
        options.output,
        num_train_epochs=options.epochs,
        learning_rate=options.learning_rate,
        warmup_steps=0.1,
        per_device_train_batch_size=16,
        train_sampling_strategy="group_by_length",
        bf16=options.bf16,
        use_cpu=options.cpu,
        save_strategy="no",
    )
    collator = DataCollatorForTokenClassification(tokenizer)
    trainer = Trainer(model, settings, collator, Dataset.from_dict(dict(batch)), processing_class=tokenizer)
    trainer.train()
    trainer.save_model()


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", type=Path, help="any file that ner.read takes")
    parser.add_argument("--test", type=Path, help="a labelled file to score at the end")
    parser.add_argument("--output", default="ner-model", help="where to save the model and its tokenizer")
    parser.add_argument("--model", default="distilbert/distilroberta-base")
    parser.add_argument("--epochs", type=float, default=4)
    parser.add_argument("--learning-rate", type=float, default=1e-4)
    parser.add_argument("--bf16", action="store_true", help="faster on hardware that has bfloat16")
    parser.add_argument("--cpu", action="store_true", help="train on the processor; needed there for --bf16")
    options = parser.parse_args(arguments)
    set_seed(0)

    examples = ner.read(options.train)
    training, development = ner.Examples(), ner.Examples()
    for index, example in enumerate(examples):
        (development if index // 25 % 5 == 4 else training).append(example)
    scored = {"development": development} | ({"test": ner.read(options.test)} if options.test else {})
    train(training, examples.labels, options)

    tokenizer = speed_up(AutoTokenizer.from_pretrained(options.output))
    model = AutoModelForTokenClassification.from_pretrained(options.output)
    for name, held_out in scored.items():
        print(name, ner.score(held_out.spans, ner.predict(model, tokenizer, held_out.texts)), sep="\n")
    text = "Barack Obama flew from Chicago to New York, where he visited the United Nations."
    for entity in ner.predict(model, tokenizer, [text])[0]:
        print(f"{text[entity.start : entity.end]}: {entity.label} ({entity.score:.2f})")


if __name__ == "__main__":
    main()
