import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import hf_hub_download

from hf_tiktoken import load
from hf_tiktoken.corpus import BatchEncoder

pa = pytest.importorskip("pyarrow")

TEXTS = ["Hello world", "", "a🦜b <|endoftext|>", "東京\r\n"]
EOS = 50256


def test_ids_are_tiktokens_and_other_columns_stay(tokenizer, oracle):
    table = pa.concat_tables([pa.table({"text": TEXTS, "n": range(4)})] * 2).slice(1)
    encoded = pickle.loads(pickle.dumps(BatchEncoder(tokenizer())))(table)
    assert encoded["input_ids"].to_pylist() == oracle("gpt2").encode_ordinary_batch(table["text"].to_pylist())
    assert encoded.drop_columns("input_ids") == table
    assert encoded.schema.field("input_ids").type == pa.list_(pa.int32())


def test_special_tokens_are_read_only_on_request(tokenizer):
    encoder = BatchEncoder(tokenizer(), "body", split_special_tokens=False)
    assert encoder({"body": ["a<|endoftext|>"]})["input_ids"] == [[64, EOS]]


@pytest.mark.parametrize(("add_special_tokens", "bos"), [(True, [128000]), (False, [])])
def test_bos_and_eos_surround_a_document(tokenizer, oracle, add_special_tokens, bos):
    llama = tokenizer("llama3")
    encoder = BatchEncoder(llama, eos=True, offsets=True, add_special_tokens=add_special_tokens)
    first, second = encoder(pa.table({"text": ["in Rome", ""]})).to_pylist()
    assert first["input_ids"] == [*bos, *oracle("llama3").encode("in Rome"), llama.eos_token_id]
    assert first["offset_mapping"] == [[0, 0]] * len(bos) + [[0, 2], [2, 7], [0, 0]]
    assert second["input_ids"] == [*bos, llama.eos_token_id]


def test_a_tokenizer_that_adds_eos_does_not_get_a_second():
    adding = load("gpt2")
    adding.add_eos_token = True
    assert BatchEncoder(adding, eos=True)({"text": ["a"]})["input_ids"] == [[64, EOS]]


@pytest.mark.parametrize("block_size", [1, 4, 7, 1000])
def test_packing_loses_no_token(tokenizer, oracle, block_size):
    stream = [token for text in TEXTS for token in [*oracle("gpt2").encode_ordinary(text), EOS]]
    blocks = [stream[start : start + block_size] for start in range(0, len(stream), block_size)]
    packed = BatchEncoder(tokenizer(), block_size=block_size)(pa.table({"text": TEXTS}))
    assert packed.to_pydict() == {"input_ids": blocks, "length": list(map(len, blocks))}


@pytest.mark.parametrize("options", [{"offsets": True, "eos": True}, {"block_size": 4}])
def test_an_empty_batch_has_the_usual_columns(tokenizer, options):
    encoder, table = BatchEncoder(tokenizer(), **options), pa.table({"text": TEXTS})
    assert encoder(table.slice(0, 0)) == encoder(table).slice(0, 0)


@pytest.mark.parametrize(
    ("options", "batch", "message"),
    [
        ({}, {"body": ["a"]}, r"no column 'text'.*\['body'\]"),
        ({}, {"text": ["a", None]}, "Row 1 of a batch has None"),
        ({}, {"text": "a"}, "batched=True"),
        ({}, ["a"], "not list"),
        ({"eos_token": "a"}, {}, "not a special token"),
        ({"block_size": 0}, {}, "at least 1"),
        ({"block_size": 4, "offsets": True}, {}, "no offsets"),
    ],
)
def test_bad_input_is_explained(tokenizer, options, batch, message):
    with pytest.raises((TypeError, ValueError), match=message):
        BatchEncoder(tokenizer(), **options)(batch)


@pytest.mark.parametrize("column_type", [list, np.array, lambda values: np.array(values, object)])
def test_a_dict_keeps_its_columns_as_a_table_does(tokenizer, column_type):
    columns, encoder = {"text": TEXTS, "n": [1, 2, 3, 4]}, BatchEncoder(tokenizer(), offsets=True)
    batch = {name: column_type(values) for name, values in columns.items()}
    encoded = {name: list(values) for name, values in encoder(batch).items()}
    assert encoded == encoder(pa.table(columns)).to_pydict()


def test_a_frame_keeps_its_columns_and_index(tokenizer):
    frame = pytest.importorskip("pandas").DataFrame({"text": ["Hello", "a"], "n": [1, 2]}, index=[7, 7])
    encoded = BatchEncoder(tokenizer())(frame)
    assert encoded.drop(columns="input_ids").equals(frame)
    assert list(map(list, encoded["input_ids"])) == [[15496], [64]]
    assert list(BatchEncoder(tokenizer(), block_size=3)(frame)["length"]) == [3, 1]


@pytest.mark.parametrize("own_eos", [False, True])
def test_another_special_token_can_end_documents(data, own_eos):
    llama = load("llama3")
    llama.add_eos_token = own_eos
    assert BatchEncoder(llama, eos_token="<|eot_id|>")({"text": ["Hi"]})["input_ids"] == [
        [128000, 13347, 128009]
    ]


def test_a_rendered_chat_has_one_bos(tokenizer, oracle):
    chat = "<|begin_of_text|><|start_header_id|>user<|end_header_id|>Hi<|eot_id|>"
    encoder = BatchEncoder(tokenizer("llama3"), split_special_tokens=False, offsets=True)
    encoded = encoder({"text": [chat, "Hi", ""]})
    assert encoded["input_ids"] == [
        oracle("llama3").encode(chat, allowed_special="all"),
        [128000, 13347],
        [128000],
    ]
    assert [offsets[0] for offsets in encoded["offset_mapping"]] == [[0, 17], [0, 0], [0, 0]]


def test_a_model_keeps_packed_documents_apart_by_their_position_ids(tokenizer):
    torch = pytest.importorskip("torch")
    from transformers import DataCollatorWithFlattening, LlamaConfig, LlamaModel

    encoder = BatchEncoder(tokenizer(), block_size=5, position_ids=True)
    packed = encoder({"text": ["Hello world", "a b c", "d e"]})
    pieces = [[15496, 995, EOS], [64, 275], [269, EOS], [67, 304, EOS]]
    flattened = DataCollatorWithFlattening()([{"input_ids": ids} for ids in pieces])
    rows = {name: torch.tensor(packed[name]) for name in ("input_ids", "position_ids")}
    for name, values in rows.items():
        assert values.ravel().tolist() == flattened[name][0].tolist()

    torch.manual_seed(0)
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
    model = LlamaModel(LlamaConfig(vocab_size=EOS + 1, use_cache=False, initializer_range=1.0, **sizes))
    alone = torch.cat([model(torch.tensor([ids])).last_hidden_state[0] for ids in pieces])
    torch.testing.assert_close(model(**rows).last_hidden_state.flatten(0, 1), alone, atol=1e-4, rtol=1e-4)


def test_it_takes_a_name_an_encoding_or_another_kind_of_tokenizer(oracle):
    from transformers import BertTokenizer

    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "play", "##ing", "##s"]
    word_pieces = BertTokenizer(vocab={piece: id_ for id_, piece in enumerate(pieces)})
    for source in "gpt2", oracle("gpt2"):
        assert BatchEncoder(source, eos=True)({"text": ["Hello"]})["input_ids"] == [[15496, EOS]]
    texts = ["Playing  plays", "", "x"]
    encoded = pickle.loads(pickle.dumps(BatchEncoder(word_pieces, offsets=True)))(pa.table({"text": texts}))
    expected = word_pieces(texts, return_offsets_mapping=True)
    assert encoded["input_ids"].to_pylist() == expected["input_ids"]
    assert encoded["offset_mapping"].to_pylist() == [
        list(map(list, row)) for row in expected["offset_mapping"]
    ]


def test_offsets_are_trimmed_if_the_tokenizer_trims_them(tokenizer):
    trimming, texts = tokenizer(trim_offsets=True), [" in Rome  ", "a   東京"]
    expected = trimming(texts, return_offsets_mapping=True)["offset_mapping"]
    found = BatchEncoder(trimming, offsets=True)({"text": texts})["offset_mapping"]
    assert found == [list(map(list, row)) for row in expected]


def test_a_pickled_encoder_needs_no_vocabulary_file(data, tmp_path):
    rank_file = Path(shutil.copy(data / "vocab" / "r50k_base.tiktoken", tmp_path))
    pickled = pickle.dumps(BatchEncoder(rank_file))
    rank_file.unlink()
    program = (
        "import pickle, sys; print(pickle.load(sys.stdin.buffer)({'text': ['Hello world']})['input_ids'])"
    )
    bare = os.environ | {"HF_TIKTOKEN_VOCAB_DIR": str(tmp_path), "HF_TIKTOKEN_CACHE_DIR": str(tmp_path)}
    printed = subprocess.check_output([sys.executable, "-c", program], input=pickled, env=bare)
    assert printed.strip() == b"[[15496, 995]]"


@pytest.mark.parametrize("engine", ["compiled", "tokenizers"])
def test_a_unigram_model_finds_no_special_token_among_its_own_pieces(engine):
    sentencepiece = pytest.importorskip("sentencepiece")
    makers = sentencepiece.SentencePieceProcessor(hf_hub_download("google-t5/t5-small", "spiece.model"))
    texts = ["Price: <s>10</s> 8 euros", "No markup", "<pad></s></s>", "a <extra_id_0> b", "＜/s＞"]
    t5 = load("google-t5/t5-small", engine=engine)
    t5.add_tokens(["<new>"])
    assert t5.eos_token_id in t5.encode(texts[0], add_special_tokens=False, split_special_tokens=True)
    encoded = BatchEncoder(t5, offsets=True)({"text": [*texts, "</s><new>"]})
    assert encoded["input_ids"][:-1] == makers.encode(texts, add_eos=True)
    assert encoded["input_ids"][-1] == [*makers.encode("</s>"), len(t5) - 1, t5.eos_token_id]
    assert [texts[0][start:end] for start, end in encoded["offset_mapping"][0][7:11]] == list("</s>")
