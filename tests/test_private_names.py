"""Each private name or layout of a dependency that the package relies on. A failure names the one gone."""

import ast
import ctypes
import functools
import importlib
import inspect
import multiprocessing
import re
import textwrap
from pathlib import Path

import numpy as np
import pytest
import tiktoken
from tokenizers import Encoding, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors
from transformers import BatchEncoding, PreTrainedTokenizerFast

import hf_tiktoken
from hf_tiktoken.convert.probes import probes_work, step_address
from hf_tiktoken.transformers import calls
from tests import generated

STOCK_METHODS = [
    *(
        "_add_tokens",
        "_convert_token_to_id_with_added_voc",
        "_decode",
        "_encode_plus",
        "_eventual_warn_about_too_long_sequence",
        "_pad",
    ),
    *("_get_padding_truncation_strategies", "_patch_mistral_regex", "_save_pretrained"),
    *("_get_files_timestamps", "_upload_modified_files"),
]
STOCK_ATTRIBUTES = ["_tokenizer", "_special_tokens_map", "_add_bos_token", "_add_eos_token"]
BACKEND_READERS = {
    *("get_vocab", "get_vocab_size", "get_added_tokens_decoder", "id_to_token", "decode", "save"),
    *("normalize_str", "pre_tokenize_str", "tokenize"),
}
MODULE_NAMES = {
    "numba.core.cgutils": ["Structure._getvalue"],
    "transformers.models.mbart.tokenization_mbart": ["MBartTokenizer._switch_to_input_mode"],
}
ENCODING_ATTRIBUTES = [
    "_mergeable_ranks",
    "_pat_str",
    "_special_tokens",
    "_special_token_values",
    "_core_bpe",
]
BATCH_ATTRIBUTES = ["data", "_encodings", "_n_sequences"]


def new_backend():
    return Tokenizer(models.BPE({"a": 0}, []))


def stock():
    return PreTrainedTokenizerFast(tokenizer_object=new_backend())


def look_up(module, name):
    return functools.reduce(getattr, name.split("."), importlib.import_module(module))


def wrappers_point_at_their_value(name, make):
    backend, values = new_backend(), [make(), make()]
    addresses = []
    for value in (*values, values[0]):
        setattr(backend, name, value)
        addresses.append(step_address(getattr(backend, name)))
    return addresses[0] == addresses[2] != addresses[1]


def stock_method(name):
    method = inspect.getattr_static(PreTrainedTokenizerFast, name)
    return ast.parse(textwrap.dedent(inspect.getsource(getattr(method, "fget", method))))


def may_edit_or_keep_the_backend(tree):
    """Whether a method does more with the backend, or with a part of it, than test it or call a reader."""
    parents = {child: node for node in ast.walk(tree) for child in ast.iter_child_nodes(node)}
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute) and node.attr in ("_tokenizer", "backend_tokenizer"):
            while isinstance(parents[node], ast.Attribute | ast.Subscript):
                node = parents[node]
            user = parents[node]
            is_call = isinstance(user, ast.Call)
            is_read = is_call and user.func is node and getattr(node, "attr", None) in BACKEND_READERS
            if not (
                is_read or isinstance(user, ast.Compare) or (is_call and ast.unparse(user.func) == "type")
            ):
                return True
    return False


def hooks_called_by(*methods):
    return {
        node.func.attr
        for method in methods
        for node in ast.walk(stock_method(method))
        if isinstance(node, ast.Call) and ast.unparse(getattr(node.func, "value", node)) == "self"
    }


def word_at(value, offset, kind=ctypes.c_int64):
    return kind.from_address(id(value) + offset).value


def arrays_have_the_known_layout():
    array = np.zeros((2, 3), np.int32)
    return (
        (word_at(array, 16), word_at(array, 24, ctypes.c_int32)) == (array.ctypes.data, 2)
        and ctypes.c_int64.from_address(word_at(array, 32) + 8).value == 3
        and (word_at(array, 56), word_at(array, 64, ctypes.c_int32)) == (id(array.dtype), array.flags.num)
        and (word_at(array.dtype, 24, ctypes.c_char), word_at(array.dtype, 40)) == (b"i", 4)
    )


def lists_have_the_known_layout():
    items = ["a", "b"]
    return word_at(items, 16) == 2 and ctypes.c_int64.from_address(word_at(items, 24)).value == id(items[0])


STATE_OF_AN_ENCODING = [
    *("ids", "type_ids", "tokens", "words", "offsets", "special_tokens_mask", "attention_mask"),
    *("overflowing", "sequence_ranges"),
]
PARTS = [models.BPE, normalizers.NFC, pre_tokenizers.ByteLevel, processors.ByteLevel, decoders.ByteLevel]
PYTHON_STEPS = {
    "normalizer": normalizers.Normalizer,
    "pre_tokenizer": pre_tokenizers.PreTokenizer,
    "decoder": decoders.Decoder,
}
CHECKS = {
    **{f"TokenizersBackend.{n}": lambda n=n: getattr(PreTrainedTokenizerFast, n) for n in STOCK_METHODS},
    **{f"TokenizersBackend().{n}": lambda n=n: n in vars(stock()) for n in STOCK_ATTRIBUTES},
    **{f"{m}.{n}": functools.partial(look_up, m, n) for m, names in MODULE_NAMES.items() for n in names},
    **{f"tiktoken.Encoding().{n}": lambda n=n: getattr(generated.encoding(), n) for n in ENCODING_ATTRIBUTES},
    f"BatchEncoding() holds just {BATCH_ATTRIBUTES}": lambda: (
        set(vars(BatchEncoding())) == {*BATCH_ATTRIBUTES}
    ),
    "Tokenizer().__dict__, and the pointers in wrappers": probes_work,
    "multiprocessing.current_process()._config": lambda: (
        type(multiprocessing.current_process()._config) is dict
    ),
    "Encoding.__getstate__": lambda: (
        list(ast.literal_eval(Encoding().__getstate__().decode())) == STATE_OF_AN_ENCODING
    ),
    **{
        f"{part.__module__}.{part.__name__}.__getstate__": lambda part=part: (
            b'"type":' in part().__getstate__()
        )
        for part in PARTS
    },
    **{
        f"the pointer in a {kind.__name__}": functools.partial(
            wrappers_point_at_their_value, name, functools.partial(kind.custom, object())
        )
        for name, kind in PYTHON_STEPS.items()
    },
    "the layout of ndarray and dtype": arrays_have_the_known_layout,
    "the layout of list": lists_have_the_known_layout,
    "the layout of str": lambda: hf_tiktoken.load(generated.encoding()).engine_status().running,
}


@pytest.mark.parametrize("name", CHECKS)
def test_it_is_still_there(name):
    assert CHECKS[name](), f"{name} has changed"


def test_the_list_is_complete():
    """Any private attribute that the source reads is its own, or the standard library's, or listed here."""
    nodes = [
        node
        for path in Path(hf_tiktoken.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
    ]
    used = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    used |= {name.name for node in nodes if isinstance(node, ast.ImportFrom) for name in node.names}
    own = {node.name for node in nodes if isinstance(node, ast.FunctionDef | ast.ClassDef)}
    stored = [node for node in nodes if isinstance(getattr(node, "ctx", None), ast.Store)]
    own |= {getattr(node, "attr", None) or getattr(node, "id", None) for node in stored}
    theirs = {*dir(stock()), *dir(BatchEncoding()), *dir(tiktoken.Encoding), *vars(generated.encoding())}
    standard = {"_asdict", "_fields", "_make", "_replace"}
    foreign = {name for name in used - (own - theirs) - standard if name[0] == "_" and name[1:2] != "_"}
    assert foreign - set(re.findall(r"\w+", " ".join(CHECKS))) == set()


@pytest.mark.parametrize(
    "name", [name for name in calls._STOCK_READERS if hasattr(PreTrainedTokenizerFast, name)]
)
def test_a_stock_method_that_is_not_watched_only_reads(name):
    assert not may_edit_or_keep_the_backend(stock_method(name))


@pytest.mark.parametrize(
    "line",
    [
        "self._tokenizer.normalizer.lowercase = True",
        "self._tokenizer.pre_tokenizer[0] = step",
        "self.backend_tokenizer.add_tokens(tokens)",
        "setattr(self._tokenizer.model, 'dropout', 1)",
        "backend = self._tokenizer",
    ],
)
def test_an_edit_would_be_noticed(line):
    assert may_edit_or_keep_the_backend(ast.parse(line))


@pytest.mark.parametrize(
    ("method", "stock_methods", "harmless"),
    [
        ("__call__", ["__call__", "encode", "tokenize"], {"_switch_to_target_mode"}),  # only for text_target
        ("_encode_plus", ["_encode_plus"], {"pad"}),  # only for sanitize_control_tokens
        ("decode", ["decode"], set()),
        ("batch_decode", ["batch_decode"], set()),
        ("pad", ["pad"], set()),
    ],
)
def test_the_list_of_bypassed_hooks_is_complete(method, stock_methods, harmless):
    assert hooks_called_by(*stock_methods) - harmless == set(calls.BYPASSED_HOOKS[method])


def test_nothing_reads_the_call_stack():
    sources = "".join(path.read_text("utf-8") for path in Path(hf_tiktoken.__file__).parent.rglob("*.py"))
    assert re.findall(r"_getframe|inspect\.(?:stack|currentframe)|f_back", sources) == []
