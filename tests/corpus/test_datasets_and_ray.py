import copy
import json
import os
import pickle
import subprocess
import sys

import pytest

from hf_tiktoken import load
from hf_tiktoken.corpus import BatchEncoder, ChatEncoder
from tests.chats.samples import CHATML, WEATHER, tiny_tokenizer

datasets = pytest.importorskip("datasets")
pa = pytest.importorskip("pyarrow")
pq = pytest.importorskip("pyarrow.parquet")

TEXTS = [f"Document {number}: 東京は晴れ 🦜" * (number % 5) for number in range(300)]

IN_RAY = """
import pickle, sys, ray
with open(sys.argv[1], "rb") as file:
    table, encoders, chats, chat_encoder = pickle.load(file)
ray.init(address="local", num_cpus=1, include_dashboard=False, object_store_memory=200_000_000)
ray.data.DataContext.get_current().execution_options.preserve_order = True
results = [
    ray.data.from_arrow(table).map_batches(encoder, batch_format="pyarrow", batch_size=64).take_all()
    for encoder in encoders
]
in_default_format = ray.data.from_arrow(table).map_batches(encoders[0], batch_size=64).take_all()
results.append([(row["n"], row["text"], list(row["input_ids"])) for row in in_default_format])
in_pandas = ray.data.from_arrow(table).map_batches(encoders[0], batch_format="pandas").take_all()
assert [(row["n"], row["text"], list(row["input_ids"])) for row in in_pandas] == results[-1]
ray.data.from_arrow(table).map_batches(encoders[1], batch_format="pyarrow", batch_size=64).write_parquet(
    sys.argv[2], min_rows_per_file=20, max_rows_per_file=20
)
for batch_format in ("pyarrow", "numpy", "pandas"):
    rows = ray.data.from_arrow(chats).map_batches(chat_encoder, batch_format=batch_format).take_all()
    results.append([list(row["labels"]) for row in rows])
with open(sys.argv[1], "wb") as file:
    pickle.dump(results, file)
"""


def test_datasets_gives_tiktokens_ids_in_every_mode(tokenizer, oracle):
    expected = [{"input_ids": ids} for ids in oracle("gpt2").encode_ordinary_batch(TEXTS)]
    dataset = datasets.Dataset.from_dict({"text": TEXTS})
    options = {
        "function": BatchEncoder(tokenizer()),
        "batched": True,
        "batch_size": 64,
        "remove_columns": "text",
    }
    assert dataset.map(**options).to_list() == expected
    assert list(dataset.to_iterable_dataset().map(**options)) == expected
    assert dataset.with_format("arrow").map(**options).select_columns("input_ids").to_list() == expected
    with pytest.raises(TypeError, match="batched=True"):
        dataset.map(options["function"])


def test_ray_gives_what_datasets_gives(tokenizer, tmp_path):
    pytest.importorskip("ray")
    dataset = datasets.Dataset.from_dict({"text": TEXTS, "n": range(len(TEXTS))})
    encoders = [
        BatchEncoder(tokenizer(), offsets=True, eos=True),
        BatchEncoder(tokenizer(), block_size=32, position_ids=True),
    ]
    exchange = tmp_path / "exchange.pickle"
    chats, chat_encoder = [WEATHER, WEATHER[:1] + WEATHER[-1:]], ChatEncoder(tiny_tokenizer(CHATML))
    exchange.write_bytes(
        pickle.dumps((dataset.data.table, encoders, pa.table({"messages": chats}), chat_encoder))
    )
    # Without this file in its home, Ray asks cloud metadata services where it runs, even with statistics off.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("{}")
    loopback_only = {
        "HOME": str(tmp_path),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    }
    subprocess.run(
        [sys.executable, "-c", IN_RAY, exchange, tmp_path / "shards"],
        env=os.environ | loopback_only,
        check=True,
        timeout=300,
    )
    expected = [dataset.map(encoder, batched=True, batch_size=64).to_list() for encoder in encoders]
    *from_tables, from_dicts = (results := pickle.loads(exchange.read_bytes()))[:-3]
    assert results[-3:] == [chat_encoder({"messages": chats})["labels"]] * 3
    assert from_tables == expected
    assert from_dicts == [(row["n"], row["text"], row["input_ids"]) for row in expected[0]]
    shards = [pq.read_table(path).to_pylist() for path in (tmp_path / "shards").iterdir()]
    assert max(map(len, shards)) == 20
    assert sorted(str(row) for shard in shards for row in shard) == sorted(map(str, expected[1]))


def test_text_that_the_function_edits_or_adds_is_what_is_encoded(tokenizer):
    dataset = datasets.Dataset.from_dict({"text": ["secret", "secret world"]})

    def replace(batch):
        batch["text"] = [text.replace("secret", "Hello") for text in batch["text"]]
        return BatchEncoder(tokenizer())(batch)

    def edit_in_place(batch):
        batch["text"][:] = ["Hello", "Hello world"]
        return BatchEncoder(tokenizer())(batch)

    def add(batch):
        batch["clean"] = ["Hello", "Hello world"]
        return BatchEncoder(tokenizer(), "clean")(batch)

    for function in replace, edit_in_place, add:
        assert list(dataset.map(function, batched=True)["input_ids"]) == [[15496], [15496, 995]]


def test_the_function_can_read_and_edit_the_ids(tokenizer):
    dataset, encoder = (
        datasets.Dataset.from_dict({"text": ["Hello", "Hello world"]}),
        BatchEncoder(tokenizer()),
    )

    def read(batch):
        ids = encoder(batch)["input_ids"]
        assert ids == [[15496], [15496, 995]] == copy.deepcopy(ids)
        return {"input_ids": ids, "labels": ids.copy(), "n": list(map(len, ids))}

    def edit_the_first_row(batch):
        encoded = encoder(batch)
        next(iter(encoded["input_ids"])).append(0)
        return encoded

    def drop_the_last_row(batch):
        encoded = encoder(batch)
        del encoded["input_ids"][-1]
        return encoded

    def run(function):
        return dataset.map(function, batched=True, remove_columns="text").to_list()

    assert run(read)[1] == {"input_ids": [15496, 995], "labels": [15496, 995], "n": 2}
    assert run(edit_the_first_row) == [{"input_ids": [15496, 0]}, {"input_ids": [15496, 995]}]
    assert run(drop_the_last_row) == [{"input_ids": [15496]}]


@pytest.mark.parametrize("format", [None, "numpy"])
def test_old_ids_are_replaced_even_if_their_column_is_removed(tokenizer, format):
    dataset = datasets.Dataset.from_dict({"text": ["Hello", " world"], "input_ids": [[1], [2]]})
    encoded = dataset.with_format(format).map(
        BatchEncoder(tokenizer()), batched=True, remove_columns=dataset.column_names
    )
    assert list(encoded.with_format(None)) == [{"input_ids": [15496]}, {"input_ids": [995]}]


def test_a_stream_gets_new_ids_even_if_their_column_is_removed(tokenizer):
    stream = datasets.Dataset.from_dict({"text": ["Hello"], "input_ids": [[1]]}).to_iterable_dataset()
    (row,) = stream.map(BatchEncoder(tokenizer()), batched=True, remove_columns=stream.column_names)
    assert row["input_ids"] == [15496]


COLUMNS = {"text": ["Hello", "Hello world"], "score": [0.1, 0.2]}
ENCODED = COLUMNS | {"input_ids": [[15496], [15496, 995]]}


@pytest.mark.parametrize("removed", [[], ["text"], ["text", "score"]])
@pytest.mark.parametrize("format", [None, "numpy", "torch"])
def test_map_keeps_exactly_the_columns_that_are_not_removed(tokenizer, format, removed):
    dataset = datasets.Dataset.from_dict(COLUMNS).with_format(format)
    encoded = dataset.map(BatchEncoder(tokenizer()), batched=True, remove_columns=removed)
    assert encoded.data.to_pydict() == {name: ENCODED[name] for name in ENCODED.keys() - removed}


@pytest.mark.parametrize("removed", [[], ["text"]])
@pytest.mark.parametrize("format", [None, "numpy", "arrow", "pandas"])
def test_a_stream_keeps_exactly_the_columns_that_are_not_removed(tokenizer, format, removed):
    stream = datasets.Dataset.from_dict(COLUMNS).to_iterable_dataset().with_format(format)
    rows = list(stream.map(BatchEncoder(tokenizer()), batched=True, remove_columns=removed).with_format(None))
    assert set(rows[0]) == ENCODED.keys() - removed
    assert [list(row["input_ids"]) for row in rows] == ENCODED["input_ids"]


def test_routes_that_keep_only_the_result_lose_no_column(tokenizer, tmp_path):
    dataset, encoder = datasets.Dataset.from_dict(COLUMNS), BatchEncoder(tokenizer())

    def rows():
        encoded = BatchEncoder("gpt2")(dict(COLUMNS))
        yield from (dict(zip(encoded, values, strict=True)) for values in zip(*encoded.values(), strict=True))

    assert datasets.Dataset.from_generator(rows, cache_dir=str(tmp_path)).to_dict() == ENCODED
    assert json.loads(json.dumps(dataset.with_transform(encoder)[:])) == ENCODED
    for format in "arrow", "pandas":
        assert dataset.with_format(format).map(encoder, batched=True).data.to_pydict() == ENCODED


def test_the_result_inside_map_is_a_dict_of_plain_lists(tokenizer):
    encoder, expected = BatchEncoder(tokenizer()), {"input_ids": ENCODED["input_ids"]}
    readings = [
        lambda result: json.loads(json.dumps(result)),
        lambda result: json.loads(json.dumps(result, indent=1)),
        lambda result: pickle.loads(pickle.dumps(result)),
        lambda result: {**result},
        lambda result: {} | result,
        lambda result: result | {},
        lambda result: result.copy(),
        lambda result: {"input_ids": result.pop("input_ids")},
        lambda result: dict(zip(result, result.values(), strict=True)),
        copy.copy,
    ]

    def read(batch):
        for reading in readings:
            found = reading(encoder(batch))
            assert (found, type(found["input_ids"])) == (expected, list)
        assert (expected == encoder(batch), expected != encoder(batch)) == (True, False)
        assert repr(encoder(batch)) == repr(expected)
        return {"n": [1, 2]}

    assert datasets.Dataset.from_dict(COLUMNS).map(read, batched=True).column_names == [*COLUMNS, "n"]


def test_a_column_that_the_function_sets_again_outlives_its_removal(tokenizer):
    def rescore(batch):
        encoded = BatchEncoder(tokenizer())(batch)
        encoded |= {"score": [1, 2]}
        return encoded

    encoded = datasets.Dataset.from_dict(COLUMNS).map(rescore, batched=True, remove_columns=list(COLUMNS))
    assert encoded.to_dict() == {"input_ids": ENCODED["input_ids"], "score": [1, 2]}


def test_map_makes_no_python_lists_of_ids(tokenizer, monkeypatch):
    dataset, encoder = datasets.Dataset.from_dict(COLUMNS), BatchEncoder(tokenizer())
    monkeypatch.setattr("hf_tiktoken.corpus.batches._ColumnsOnDemand.__getitem__", None)
    assert dataset.map(encoder, batched=True).to_dict() == ENCODED


def test_the_result_concatenates_with_the_stock_classs(tokenizer):
    from transformers import PreTrainedTokenizerFast

    stock = PreTrainedTokenizerFast(tokenizer_object=load("gpt2").backend_tokenizer)
    dataset = datasets.Dataset.from_dict({"text": TEXTS[:5]})
    options = {"return_offsets_mapping": True, "return_attention_mask": False}
    theirs = dataset.map(lambda batch: stock(batch["text"], **options), batched=True)
    ours = dataset.map(BatchEncoder(tokenizer(), offsets=True), batched=True)
    assert datasets.concatenate_datasets([ours, theirs]).to_list() == theirs.to_list() * 2
