import os
import pickle
import subprocess
import sys

import pytest

from hf_tiktoken.corpus import BatchEncoder

datasets = pytest.importorskip("datasets")

TEXTS = [f"Document {number}: 東京は晴れ 🦜" * (number % 5) for number in range(300)]

IN_RAY = """
import pickle, sys, ray
with open(sys.argv[1], "rb") as file:
    table, encoders = pickle.load(file)
ray.init(address="local", num_cpus=1, include_dashboard=False, object_store_memory=200_000_000)
ray.data.DataContext.get_current().execution_options.preserve_order = True
results = [
    ray.data.from_arrow(table).map_batches(encoder, batch_format="pyarrow", batch_size=64).take_all()
    for encoder in encoders
]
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
    dataset = datasets.Dataset.from_dict({"text": TEXTS})
    encoders = [BatchEncoder(tokenizer(), offsets=True, eos=True), BatchEncoder(tokenizer(), block_size=32)]
    exchange = tmp_path / "exchange.pickle"
    exchange.write_bytes(pickle.dumps((dataset.data.table, encoders)))
    # Without this file in its home, Ray asks cloud metadata services where it runs, even with statistics off.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("{}")
    loopback_only = {
        "HOME": str(tmp_path),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    }
    subprocess.run(
        [sys.executable, "-c", IN_RAY, exchange], env=os.environ | loopback_only, check=True, timeout=300
    )
    expected = [dataset.map(encoder, batched=True, batch_size=64).to_list() for encoder in encoders]
    assert pickle.loads(exchange.read_bytes()) == expected
