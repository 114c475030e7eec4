"""A file that cannot be loaded is refused for what it is."""

import json
import struct

import pytest

from hf_tiktoken import count_tokens, load
from hf_tiktoken.vocab import resolve
from tests import generated

GGUF = b"GGUF" + struct.pack("<IQQ", 3, 0, 0)
SAFETENSORS = struct.pack("<Q", 2) + b"{}"


@pytest.fixture
def saved(tmp_path):
    """The parsed tokenizer.json of a folder, which is `tmp_path`."""
    load(generated.encoding()).save_pretrained(tmp_path)
    return json.loads((tmp_path / "tokenizer.json").read_bytes())


@pytest.mark.parametrize("size", [100, 2**28])
@pytest.mark.parametrize(("head", "cause"), [(GGUF, "GGUF.*gguf_file="), (SAFETENSORS, "is a binary file")])
def test_a_models_weights_are_named_whatever_their_size(tmp_path, head, cause, size):
    with open(tmp_path / "weights", "wb") as file:
        file.write(head)
        file.truncate(size)
    with pytest.raises(ValueError, match=cause):
        resolve(tmp_path / "weights")


def test_a_folder_of_gguf_files_is_named(tmp_path):
    for name in ("model-Q4.gguf", "model-Q8.GGUF"):
        (tmp_path / name).write_bytes(GGUF)
    with pytest.raises(FileNotFoundError, match=r"GGUF.*gguf_file="):
        resolve(tmp_path)


def test_the_format_of_tokenizers_1_is_named(tmp_path, saved):
    # As tokenizers 1.0.1 writes it: sorted keys, and no ByteLevel step but a flag on the model.
    saved["model"]["byte_level"] = True
    saved |= {"version": "2.0", "piece_normalizer": None, "role_to_token": None, "pre_tokenizer": None}
    (tmp_path / "tokenizer.json").write_text(json.dumps(saved, sort_keys=True))
    with pytest.raises(ValueError, match=r"format 2\.0, which tokenizers 1\.0 writes") as caught:
        resolve(tmp_path)
    assert "not a valid" not in str(caught.value)


@pytest.mark.parametrize("kind", [str, float])
def test_ids_that_are_not_whole_numbers_are_named(tmp_path, saved, kind):
    saved["model"]["vocab"] = {token: kind(id_) for token, id_ in saved["model"]["vocab"].items()}
    (tmp_path / "tokenizer.json").write_text(json.dumps(saved))
    with pytest.raises(ValueError, match="not a whole number"):
        resolve(tmp_path)


@pytest.mark.parametrize("joined", [False, True])
@pytest.mark.parametrize(
    ("merge", "missing"), [(["zzz", "a"], "zzz"), (["Q", "Z"], "QZ"), (["Q" * 99, "Q" * 99], "Q" * 198)]
)
def test_a_merge_that_names_a_missing_token_is_named(tmp_path, saved, merge, missing, joined):
    model = saved["model"]
    model["vocab"]["Q" * 99] = len(model["vocab"])
    model["merges"].append(merge)
    if joined:
        model["merges"] = [" ".join(pair) for pair in model["merges"]]
    (tmp_path / "tokenizer.json").write_text(json.dumps(saved))
    for use in (load, lambda folder: count_tokens(folder, "a")):
        with pytest.raises(ValueError, match=f"needs the token '{missing}'.*Remove"):
            use(tmp_path)


@pytest.mark.parametrize("subfolder", ["sub", "./sub", "sub/", "/sub", "./sub/./"])
def test_a_subfolder_is_found_however_it_is_written(tmp_path, subfolder):
    load(generated.encoding()).save_pretrained(tmp_path / "sub")
    assert resolve(tmp_path, subfolder=subfolder).model == resolve(tmp_path / "sub").model


def test_a_missing_subfolder_is_named(tmp_path, saved):
    with pytest.raises(FileNotFoundError, match="absent"):
        resolve(tmp_path, subfolder="absent")
