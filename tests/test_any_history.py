"""After any series of edits, reads, copies and calls, `speed_up`'s and `load`'s equal the stock class."""

import copy
import functools
import json
import pickle
import tempfile

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test
from tokenizers import (
    AddedToken,
    Tokenizer,
    decoders,
    models,
    normalizers,
    pre_tokenizers,
    processors,
)
from transformers import PreTrainedTokenizerFast

from hf_tiktoken import TiktokenTokenizer, load, ner, speed_up
from hf_tiktoken.corpus import BatchEncoder
from hf_tiktoken.engine.encoder import Encoder
from tests import generated, parity

SPECIAL = ["<|endoftext|>", "<|start|>"]
NAMES = [*SPECIAL, "<new>", "Cat", "the", "猫犬", "t"]
PROBES = ["The cat <|start|> sat on 2024 mats", "cafe\u0301<|endoftext|>", "Cat<new> the 猫犬 今日は", ""]
CALLS = [
    {},
    {"split_special_tokens": True},
    {"add_special_tokens": False, "return_offsets_mapping": True},
    {"truncation": True, "max_length": 6, "padding": True},
    {"truncation": True, "max_length": 7, "stride": 1, "return_overflowing_tokens": parity.STOCK_READS_ALL},
]


def byte_level(normalizer=None):
    backend = Tokenizer.from_str(load(generated.encoding()).backend_tokenizer.to_str())
    backend.normalizer = normalizer
    return backend


LETTERS = ["[UNK]", *"▁acefhmnostTC024é今日は猫"]
MERGES = [
    ("t", "h"),
    ("th", "e"),
    ("a", "t"),
    ("c", "at"),
    ("▁", "the"),
    ("▁", "cat"),
    ("2", "0"),
    ("今", "日"),
]
MERGES += [("▁", "s"), ("▁s", "at"), ("o", "n"), ("▁", "on"), ("m", "at"), ("mat", "s"), ("2", "4")]
PIECES = [*LETTERS, *map("".join, MERGES)]


def numbered(tokens):
    return {token: id_ for id_, token in enumerate(tokens)}


def made_of(model, normalizer, pre_tokenizer, decoder):
    backend = Tokenizer(model)
    backend.normalizer, backend.pre_tokenizer, backend.decoder = normalizer, pre_tokenizer, decoder
    backend.add_special_tokens(["[UNK]", *SPECIAL])
    return backend


KINDS = {
    "byte-level": byte_level,
    "byte-level with NFC": lambda: byte_level(normalizers.NFC()),
    "WordPiece": lambda: made_of(
        models.WordPiece(numbered([*PIECES, *(f"##{piece}" for piece in PIECES[2:])]), unk_token="[UNK]"),
        normalizers.BertNormalizer(),
        pre_tokenizers.BertPreTokenizer(),
        decoders.WordPiece(),
    ),
    "character BPE": lambda: made_of(
        models.BPE(numbered(PIECES), MERGES, unk_token="[UNK]"),
        None,
        pre_tokenizers.Metaspace(),
        decoders.Metaspace(),
    ),
    "Unigram": lambda: made_of(
        models.Unigram([(piece, -1.0 - id_ % 3) for id_, piece in enumerate(PIECES)], 0, False),
        normalizers.NFKC(),
        pre_tokenizers.Metaspace(),
        decoders.Metaspace(),
    ),
}


@functools.cache
def saved(kind):
    return KINDS[kind]().to_str()


class Marking:
    def _convert_encoding(self, encoding, **options):
        columns, encodings = super()._convert_encoding(encoding, **options)
        columns["input_ids"] = [[1, *ids] for ids in columns["input_ids"]]
        return columns, encodings


class Cutting:
    def set_truncation_and_padding(self, *args, **kwargs):
        super().set_truncation_and_padding(*args, **kwargs)
        self._tokenizer.enable_truncation(9)


# Each is named at the top level, so that it can be pickled.
class MarkingStock(Marking, PreTrainedTokenizerFast): ...


class MarkingOurs(Marking, TiktokenTokenizer): ...


class CuttingStock(Cutting, PreTrainedTokenizerFast): ...


class CuttingOurs(Cutting, TiktokenTokenizer): ...


PLAIN = PreTrainedTokenizerFast, TiktokenTokenizer
CLASSES = [PLAIN] * 6 + [(MarkingStock, MarkingOurs), (CuttingStock, CuttingOurs)]


def prune(backend):
    """A new model without the last entries. The added tokens keep their ids."""
    model = json.loads(backend.model.__getstate__())
    kept = max(backend.get_vocab_size(False) - 9, 20 if len(model["vocab"]) < 256 else 300)
    if model["type"] == "Unigram":
        model["vocab"] = model["vocab"][:kept]
    else:
        vocab = model["vocab"] = {token: id_ for token, id_ in model["vocab"].items() if id_ < kept}
        if "merges" in model:
            model["merges"] = [[a, b] for a, b in model["merges"] if {a, b, a + b} <= vocab.keys()]
    backend.model = Tokenizer.from_str(json.dumps({"model": model})).model


def toggle(part, name):
    if hasattr(part, name):
        setattr(part, name, not getattr(part, name))
    if isinstance(part, models.BPE):
        part._clear_cache()  # or the stock class would answer as before for the words that it has seen


BACKEND_EDITS = {
    "prune": prune,
    "lowercase": lambda b: toggle(b.normalizer, "lowercase"),
    "ignore merges": lambda b: toggle(b.model, "ignore_merges"),
    "fuse unknown": lambda b: toggle(b.model, "fuse_unk"),
    "no normalizer": lambda b: setattr(b, "normalizer", None),
    "NFC": lambda b: setattr(b, "normalizer", normalizers.NFC()),
    "BERT's normalizer": lambda b: setattr(b, "normalizer", normalizers.BertNormalizer()),
    "template": lambda b: setattr(
        b,
        "post_processor",
        processors.TemplateProcessing("<|start|> $A", None, [("<|start|>", b.token_to_id("<|start|>"))]),
    ),
    "token": lambda b: b.add_tokens(["mat"]),
    "token, through the class": lambda b: Tokenizer.add_tokens(b, ["sat on"]),
    "truncation": lambda b: b.enable_truncation(5),
}
READS = {
    "tokens": lambda t: t.convert_ids_to_tokens([3, 11, t.eos_token_id]),
    "sizes": lambda t: (t.vocab_size, len(t), t.num_special_tokens_to_add()),
    "vocabulary": lambda t: t.get_vocab(),
    "added": lambda t: t.added_tokens_decoder,
    "ids": lambda t: t.convert_tokens_to_ids(NAMES),
    "string": lambda t: t.convert_tokens_to_string(t.tokenize(PROBES[0])),
    "padded": lambda t: t.pad([{"input_ids": [1]}, {"input_ids": [1, 2]}], return_tensors="np")[
        "input_ids"
    ].tolist(),
}
COPIES = {"copy": copy.copy, "deepcopy": copy.deepcopy, "pickle": lambda t: pickle.loads(pickle.dumps(t))}
TOKENS = st.sampled_from(NAMES) | st.builds(
    AddedToken, st.sampled_from(NAMES), lstrip=st.booleans(), normalized=st.booleans()
)


def choice(table):
    return st.sampled_from(list(table))


def is_refused_as_stale(error):
    """A normalizer that was edited in place leaves added tokens in a state that nothing can copy."""
    return "normalizer again" in str(error)


class History(RuleBasedStateMachine):
    @initialize(kind=choice(KINDS), classes=choice(CLASSES))
    def start(self, kind, classes):
        roles = {"eos_token": SPECIAL[0], "pad_token": SPECIAL[0]}
        self.stock = classes[0](tokenizer_object=Tokenizer.from_str(saved(kind)), **roles)
        self.sped_up = speed_up(self.stock)
        with tempfile.TemporaryDirectory() as folder:
            self.stock.save_pretrained(folder)
            self.loaded = classes[1].from_pretrained(folder, word_separator="")
        self.held, self.batch_encoders, self.is_plain = {}, [], classes is PLAIN

    @property
    def tokenizers(self):
        return self.stock, self.sped_up, self.loaded

    def agreed(self, use):
        expected, sped_up, loaded = map(use, self.tokenizers)
        assert sped_up == expected
        assert loaded == expected
        return expected

    @rule(tokens=st.lists(TOKENS, min_size=1, max_size=2), special=st.booleans())
    def add_tokens(self, tokens, special):
        self.agreed(lambda t: t.add_tokens(copy.deepcopy(tokens), special_tokens=special))

    @rule(n=st.integers(1, 10))
    def add_tokens_between_calls(self, n):
        for name in (f"<{len(self.stock)}.{number}>" for number in range(n)):
            self.agreed(lambda t, name=name: (t.add_tokens([name]), t(f"a{name}").data, t.encode(name)))

    @rule(edit=choice(BACKEND_EDITS))
    def edit_the_backend(self, edit):
        """Through the reference that was read first, as long as it is that tokenizer's."""
        for tokenizer in self.tokenizers:
            if id(tokenizer) not in self.held:
                self.held[id(tokenizer)] = tokenizer, tokenizer.backend_tokenizer
            BACKEND_EDITS[edit](self.held[id(tokenizer)][1])

    @rule(
        setting=choice([("padding_side", "left"), ("split_special_tokens", True), ("pad_token", SPECIAL[1])])
    )
    def change_a_setting(self, setting):
        for tokenizer in self.tokenizers:
            setattr(tokenizer, *setting)

    @rule(token=choice(SPECIAL))
    def change_a_role_in_a_shallow_copy(self, token):
        """It shares the table of roles, so the original changes too."""
        self.agreed(lambda t: t(PROBES, padding=True).data)
        for tokenizer in self.tokenizers:
            copy.copy(tokenizer).pad_token = token
        self.agreed(lambda t: t(PROBES, padding=True).data)

    @rule()
    def delete_a_setting(self):
        for tokenizer in self.tokenizers:
            tokenizer.padding_side = "left"
        self.agreed(lambda t: t(PROBES, padding=True).data)
        for tokenizer in self.tokenizers:
            del tokenizer.padding_side
        self.agreed(lambda t: t(PROBES, padding=True).data)

    @rule(read=choice(READS))
    def read(self, read):
        self.agreed(READS[read])

    @rule(how=choice(COPIES))
    def go_on_with_copies(self, how):
        self.stock, self.sped_up, self.loaded = map(COPIES[how], self.tokenizers)

    @rule()
    def speed_up_again(self):
        try:
            self.sped_up = speed_up(self.stock)
        except ValueError as error:
            assert is_refused_as_stale(error)

    @rule()
    def make_batch_encoders(self):
        if not self.is_plain:
            return
        expected = self.stock(PROBES, split_special_tokens=True)["input_ids"]
        try:
            self.batch_encoders = [(BatchEncoder(tokenizer), expected) for tokenizer in self.tokenizers]
        except ValueError as error:
            assert is_refused_as_stale(error)

    @rule(options=choice(CALLS))
    def call(self, options):
        parity.assert_same_call(self.sped_up, self.stock, [PROBES], options)
        parity.assert_same_call(self.loaded, self.stock, [PROBES], options)
        # Read from copies, since a tokenizer whose backend has been read looks for edits in another way.
        ours, theirs = (copy.deepcopy(t).backend_tokenizer.to_str() for t in (self.sped_up, self.stock))
        assert ours == theirs

    @invariant()
    def single_calls_batches_and_decoding_agree(self):
        for split in (None, True):
            options = {} if split is None else {"split_special_tokens": split}
            rows = self.agreed(lambda t, options=options: t(PROBES * 3, **options)["input_ids"])
            for text in PROBES:
                self.agreed(lambda t, text=text, options=options: t(text, **options).data)
                self.agreed(lambda t, text=text, options=options: t.encode(text, **options))
            for skip in (False, True):
                self.agreed(
                    lambda t, rows=rows, skip=skip: (t.batch_decode(rows, skip), t.decode(rows[0], skip))
                )

    @invariant()
    def batch_encoders_never_change(self):
        for encoder, expected in self.batch_encoders:
            for each in (encoder, pickle.loads(pickle.dumps(encoder))):
                assert [list(row) for row in each({"text": PROBES})["input_ids"]] == expected


@pytest.mark.filterwarnings("ignore:`max_length` is ignored")
def test_any_history():
    before = parity.SERVED["encode"]
    run_state_machine_as_test(
        History, settings=settings(max_examples=settings().max_examples * 2, stateful_step_count=12)
    )
    assert parity.SERVED["encode"] > before


def stock_of_kind(kind):
    return PreTrainedTokenizerFast(tokenizer_object=Tokenizer.from_str(saved(kind)))


@pytest.mark.parametrize("name", ["[SEP]", "[UNK]", "Cat"])
def test_a_special_token_that_is_added_again_as_an_ordinary_one_can_still_be_split(name):
    """Its id may also come from the template, from the pieces of its name, or from the model's word."""
    stock = stock_of_kind("WordPiece")
    stock.add_tokens([name], special_tokens=True)
    stock.backend_tokenizer.post_processor = processors.TemplateProcessing(
        "$A END", None, [("END", stock.convert_tokens_to_ids(name))]
    )
    stock.add_tokens([name])
    text = f"the{name}s"
    expected = stock.encode(text, split_special_tokens=True)
    assert expected != stock.encode(text)
    assert speed_up(stock).encode(text, split_special_tokens=True) == expected


def test_an_edit_through_an_attribute_that_holds_the_backend():
    stock = stock_of_kind("byte-level")
    stock.raw = stock.backend_tokenizer
    tokenizer = speed_up(stock)
    tokenizer.encode("<new>")
    tokenizer.raw.add_tokens(["<new>"])
    assert tokenizer.encode("<new>") == [len(stock)]


PATCHED_USES = {
    **dict.fromkeys(["_encode_plus", "encode"], lambda t: t.encode("a")),
    **dict.fromkeys(["_decode", "decode"], lambda t: t.decode([1])),
    "__call__": lambda t: t("a"),
    "tokenize": lambda t: t.tokenize("a"),
    "batch_decode": lambda t: t.batch_decode([[1]]),
    "pad": lambda t: t.pad({"input_ids": [[1]]}, padding=False, return_tensors="np"),
}


@pytest.mark.parametrize("make", [speed_up, lambda _: load(generated.encoding())], ids=["speed_up", "load"])
@pytest.mark.parametrize("name", PATCHED_USES)
def test_a_method_that_is_patched_on_the_stock_class_runs(name, make, monkeypatch):
    original, calls = getattr(PreTrainedTokenizerFast, name), []

    def patched(*args, **kwargs):
        calls.append(name)
        return original(*args, **kwargs)

    monkeypatch.setattr(PreTrainedTokenizerFast, name, patched)
    tokenizer = make(stock_of_kind("byte-level"))
    calls.clear()
    PATCHED_USES[name](tokenizer)
    assert calls == [name]


def test_labelling_tells_the_encoder_that_offsets_will_be_read(monkeypatch):
    tokenizer, encode, asked = speed_up(stock_of_kind("byte-level")), Encoder.encode, []
    monkeypatch.setattr(Encoder, "encode", lambda *args: (asked.append(args[3]), encode(*args))[1])
    batch = ner.encode_spans(tokenizer, ["a cat", "b"], [[(2, 5, "X")], []], ner.label_names(["X"]))
    assert asked == [True]
    assert "offset_mapping" not in batch
