import math

import pytest
import transformers

from hf_tiktoken import adapt_embeddings, extend_vocabulary, load, prune_vocabulary, train_vocabulary
from hf_tiktoken.vocabularies import id_map
from tests import generated
from tests.vocabularies import subjects

torch = pytest.importorskip("torch")

SIZES = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
DECODER = SIZES | {"num_key_value_heads": 2}
BART = {"d_model": 16, "encoder_layers": 1, "decoder_layers": 1, "encoder_ffn_dim": 8, "decoder_ffn_dim": 8}
T5 = {"d_model": 8, "d_ff": 8, "d_kv": 4, "num_layers": 1, "num_heads": 2, "decoder_start_token_id": 560}
MODELS = {
    "tied": ("LlamaForCausalLM", DECODER | {"tie_word_embeddings": True}),
    "untied and padded": ("Qwen2ForCausalLM", DECODER | {"vocab_size": 640}),
    "with a bias": ("PhiForCausalLM", DECODER | {"hidden_size": 16}),
    "masked": ("BertForMaskedLM", SIZES),
    "BART": ("BartForConditionalGeneration", BART | {"forced_eos_token_id": 558}),
    "T5": ("T5ForConditionalGeneration", T5),
}
TEXTS = subjects.sample(0, 2)


@pytest.fixture(scope="module")
def old():
    return load(generated.encoding())


def new_model(kind):
    name, options = MODELS[kind]
    model_class = getattr(transformers, name)
    ids = {"vocab_size": 561, "pad_token_id": 556, "eos_token_id": 558, "bos_token_id": 560}
    torch.manual_seed(0)
    model = model_class(model_class.config_class(**ids | options)).eval()
    with torch.no_grad():
        for name, tensor in (*model.named_parameters(), *model.named_buffers()):
            if name.endswith("bias"):
                tensor.normal_()
    return model


def logits(model, tok):
    ids = torch.tensor([tok.encode(TEXTS[0])])
    with torch.no_grad():
        return model(ids, **({"decoder_input_ids": ids} if model.config.is_encoder_decoder else {})).logits


@pytest.mark.parametrize("kind", MODELS)
def test_pruning_leaves_the_logits_of_kept_tokens(kind, old, tmp_path):
    model, new = new_model(kind), prune_vocabulary(old, TEXTS)
    expected, n_tensors = logits(model, old)[..., list(id_map(old, new))], len(list(model.parameters()))
    adapt_embeddings(model, old, new)
    assert len(list(model.parameters())) == n_tensors
    model.save_pretrained(tmp_path)
    for each in (model, type(model).from_pretrained(tmp_path)):
        torch.testing.assert_close(logits(each, new), expected)
        assert each.config.vocab_size == len(new)
        assert (each.config.pad_token_id, each.config.eos_token_id) == (new.pad_token_id, new.eos_token_id)
        assert each.get_input_embeddings().padding_idx == (None if kind == "T5" else new.pad_token_id)
        assert not each.can_generate() or each.generation_config.eos_token_id == new.eos_token_id


@pytest.mark.parametrize("kind", MODELS)
def test_a_new_token_starts_as_the_mean_of_its_pieces(kind, old):
    def rows(model):
        head = model.get_output_embeddings()
        tensors = model.get_input_embeddings().weight, head.weight, head.bias
        return [tensor.detach().clone() for tensor in tensors if tensor is not None]

    model, new = new_model(kind), extend_vocabulary(old, ["xyz", "xyz", "xy"], 2)
    new.add_tokens(["q r"])
    before = rows(model)
    adapt_embeddings(model, old, new)
    for old_rows, new_rows in zip(before, rows(model), strict=True):
        means = [old_rows[old.encode(text)].mean(0) for text in ("xy", "xyz", "q r")]
        torch.testing.assert_close(new_rows, torch.cat([old_rows[:561], torch.stack(means)]))


def test_a_head_that_is_untied_against_its_config_stays_so(old):
    """Flan-T5 loads like that."""
    model, new = new_model("T5"), prune_vocabulary(old, TEXTS)
    model.lm_head.weight = torch.nn.Parameter(torch.randn_like(model.lm_head.weight))
    expected = logits(model, old)[..., list(id_map(old, new))]
    adapt_embeddings(model, old, new)
    torch.testing.assert_close(logits(model, new), expected)


def test_lists_of_ids_follow(old):
    model, new = new_model("tied"), prune_vocabulary(old, ["a"])
    settings = model.generation_config
    settings.eos_token_id, settings.suppress_tokens = [558, 560], [555, 560]
    settings.bad_words_ids, settings.sequence_bias = [[97, 555], [97, 560]], [[[560], 2.0], [[555], 1.0]]
    adapt_embeddings(model, old, new)
    assert (settings.eos_token_id, settings.suppress_tokens) == ([257, 258], [258])
    assert (settings.bad_words_ids, settings.sequence_bias) == ([[97, 258]], [[[258], 2.0]])


def test_a_model_that_does_not_fit_is_left_unchanged(old):
    model, new = new_model("tied"), prune_vocabulary(old, ["a"])
    model.generation_config.eos_token_id = [558, 555]
    with pytest.raises(ValueError, match="eos_token_id names token 555"):
        adapt_embeddings(model, old, new)
    with pytest.raises(ValueError, match="rows for 561 ids, but the old tokenizer has 50,257"):
        adapt_embeddings(model, "gpt2", new)
    assert (len(model.get_input_embeddings().weight), model.config.eos_token_id) == (561, 558)


def test_a_real_model_starts_better_than_with_the_stock_resize(corpus):
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    try:
        model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    except OSError:
        pytest.skip(f"needs {name}")
    old, texts = load(name), [text[:80] for text in corpus("ja")[1:25:8]]
    new = extend_vocabulary(old, corpus("ja")[::4], 1000)

    def bits_a_character():
        rows = [torch.tensor([[new.bos_token_id, *new.encode(text)]]) for text in texts]
        with torch.no_grad():
            nats = sum(model(row, labels=row).loss.item() * (row.shape[1] - 1) for row in rows)
        return nats / math.log(2) / sum(map(len, texts))

    adapt_embeddings(model, old, new)
    adapted = bits_a_character()
    torch.manual_seed(0)
    model.resize_token_embeddings(len(old))
    model.resize_token_embeddings(len(new))
    assert adapted < bits_a_character()


def test_new_tokens_are_refused_where_they_would_be_generated_as_timestamps(old):
    model = new_model("tied")
    model.generation_config.no_timestamps_token_id = 558
    with pytest.raises(ValueError, match="timestamp"):
        adapt_embeddings(model, old, extend_vocabulary(old, ["zzzqqq"], 2))
    assert len(model.get_input_embeddings().weight) == 561
    small = prune_vocabulary(old, ["a"])
    adapt_embeddings(model, old, small)
    marker = model.generation_config.no_timestamps_token_id
    assert small.convert_ids_to_tokens(marker) == old.convert_ids_to_tokens(558)


@pytest.mark.parametrize("pad_id", [1, 556])
def test_a_padding_id_that_positions_are_counted_from_never_moves(pad_id, old):
    config = transformers.RobertaConfig(
        **SIZES, vocab_size=561, pad_token_id=pad_id, max_position_embeddings=1024
    )
    model, new = transformers.RobertaForMaskedLM(config).eval(), prune_vocabulary(old, TEXTS)
    expected = logits(model, old)
    if pad_id == 1:
        adapt_embeddings(model, old, new)
        torch.testing.assert_close(logits(model, new), expected[..., list(id_map(old, new))])
        return
    for each in (new, train_vocabulary(TEXTS, 270, old)):
        with pytest.raises(ValueError, match="counts positions from its padding id, 556"):
            adapt_embeddings(model, old, each)
    torch.testing.assert_close(logits(model, old), expected)
