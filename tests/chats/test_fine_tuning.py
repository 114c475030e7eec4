"""The rows go into Trainer and TRL's SFTTrainer as they are, and packing leaves the loss as it was."""

import math

import pytest

from hf_tiktoken.corpus import ChatEncoder, collate_chats
from tests.chats.samples import reply, user

torch = pytest.importorskip("torch")
datasets = pytest.importorskip("datasets")
transformers = pytest.importorskip("transformers")

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CHATS = [
    [user("Hi"), reply("Hello!")],
    [user("2+2?"), reply("Four."), user("Sure?"), reply("Yes")],
    [user("猫"), reply("Cat")],
]


@pytest.fixture(scope="module")
def tok():
    return transformers.AutoTokenizer.from_pretrained(MODEL)


@pytest.fixture(scope="module")
def rows(tok):
    dataset = datasets.Dataset.from_dict({"messages": CHATS})
    return {
        pack: dataset.map(ChatEncoder(tok, 96, pack), batched=True, remove_columns="messages")
        for pack in (False, True)
    }


def test_the_loss_on_packed_rows_is_that_on_padded_chats(tok, rows):
    model = transformers.AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
    assert len(rows[True]) == 2
    packed = collate_chats(rows[True].to_list())
    with torch.no_grad():
        expected = model(**transformers.DataCollatorForSeq2Seq(tok)(rows[False].to_list())).loss.item()
        assert model(**packed).loss.item() == pytest.approx(expected, abs=1e-4)
        mixed = model(input_ids=packed["input_ids"], labels=packed["labels"]).loss.item()
        assert mixed != pytest.approx(expected, abs=1e-2)


def test_both_trainers_see_the_same_loss_in_packed_and_unpacked_rows(tok, rows, tmp_path):
    trl = pytest.importorskip("trl")
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    options = {"output_dir": tmp_path, "max_steps": 1, "use_cpu": True, "save_strategy": "no", "bf16": False}
    losses = []
    for dataset in rows.values():
        for is_trl in (False, True):
            torch.manual_seed(0)
            config = transformers.LlamaConfig(vocab_size=len(tok), initializer_range=0.5, **sizes)
            model = transformers.LlamaForCausalLM(config)
            if is_trl:
                arguments = trl.SFTConfig(max_length=None, **options)
                trainer = trl.SFTTrainer(model, arguments, train_dataset=dataset, processing_class=tok)
            else:
                arguments = transformers.TrainingArguments(**options)
                trainer = transformers.Trainer(model, arguments, collate_chats, dataset)
            losses.append(trainer.train().training_loss)
    assert math.isfinite(losses[0])
    assert losses == pytest.approx(losses[:1] * 4, abs=1e-4)
