"""The plug-ins, on small stand-ins for the servers. scripts/try_servers.py runs them on the real ones."""

import copy
import importlib
import pkgutil
import sys
import tomllib
from pathlib import Path
from types import SimpleNamespace

import pytest
from transformers import AutoTokenizer, ByT5Tokenizer, WhisperProcessor

from hf_tiktoken.transformers import serving

ENTRY_POINTS = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))["project"][
    "entry-points"
]


def start(group):
    """Do what a server does with its entry points as it starts."""
    importlib.reload(serving)  # as in a new process
    for target in ENTRY_POINTS[group].values():
        pkgutil.resolve_name(target)()


def runs_our_engine(tokenizer):
    return hasattr(tokenizer, "engine_status") and tokenizer.engine_status().running


class Registry(dict):
    def register(self, name, *entry):
        self[name] = entry


@pytest.fixture(scope="module")
def stock():
    return AutoTokenizer.from_pretrained("openai-community/gpt2")


@pytest.fixture(autouse=True)
def no_flag(monkeypatch):
    monkeypatch.delenv("HF_TIKTOKEN_SPEED_UP", raising=False)


@pytest.fixture
def vllm(monkeypatch, stock):
    """vllm(mode) starts the server, and gives the tokenizer and the renderer that it would use."""
    hf = SimpleNamespace(get_cached_tokenizer=lambda tokenizer: tokenizer)
    tokenizers, renderers = Registry(), Registry(hf=("vllm.renderers.hf", "HfRenderer"))
    renderers.renderers = renderers

    def get_tokenizer(name, tokenizer_mode, **options):
        if tokenizer_mode != "hf":
            return pkgutil.resolve_name(":".join(tokenizers[tokenizer_mode])).from_pretrained(name, **options)
        assert (name, options) == ("model", {"revision": "v2"})
        return hf.get_cached_tokenizer(stock)

    for name, module in {
        "vllm": SimpleNamespace(),
        "vllm.tokenizers": SimpleNamespace(hf=hf),
        "vllm.tokenizers.registry": SimpleNamespace(
            TokenizerRegistry=tokenizers, get_tokenizer=get_tokenizer
        ),
        "vllm.renderers.registry": SimpleNamespace(RENDERER_REGISTRY=renderers),
    }.items():
        monkeypatch.setitem(sys.modules, name, module)

    def serve(mode):
        start("vllm.general_plugins")
        return get_tokenizer("model", mode, revision="v2"), renderers[mode][1]

    return serve


@pytest.fixture
def sglang(monkeypatch):
    """sglang(loader, result) starts the server, and gives what its `loader` then makes of `result`."""
    hooks = Registry()
    module = SimpleNamespace(HookRegistry=hooks, HookType=SimpleNamespace(AFTER="after"))
    monkeypatch.setitem(sys.modules, "sglang.srt.plugins.hook_registry", module)

    def serve(loader, result):
        start("sglang.srt.plugins")
        hook = hooks.get(f"sglang.srt.hf_transformers.{loader}")
        return hook[0](result, "model", revision="v2") if hook else result

    return serve


@pytest.mark.parametrize("flag", ["", "0", "False"])
def test_without_the_flag_the_servers_keep_their_own_tokenizer(vllm, sglang, stock, monkeypatch, flag):
    monkeypatch.setenv("HF_TIKTOKEN_SPEED_UP", flag)
    assert vllm("hf")[0] is stock
    assert sglang("tokenizer.get_tokenizer", stock) is stock


@pytest.mark.parametrize(("mode", "flag"), [("hf", "1"), ("hf_tiktoken", "0"), ("hf_tiktoken", "true")])
def test_vllm_is_sped_up_by_the_variable_or_the_mode(vllm, stock, monkeypatch, mode, flag):
    monkeypatch.setenv("HF_TIKTOKEN_SPEED_UP", flag)
    tokenizer, renderer = vllm(mode)
    assert runs_our_engine(tokenizer) and isinstance(tokenizer, type(stock))
    assert (tokenizer.encode("Once upon"), renderer) == ([7454, 2402], "HfRenderer")


def test_vllms_copies_of_a_wrapped_tokenizer_keep_the_wrapper_and_the_engine(vllm, stock, monkeypatch):
    def wrap(inner):
        class Wrapper(type(inner)):
            def apply_chat_template(self):
                return "the wrapper's"

            def __reduce__(self):
                return wrap, (inner,)

        wrapped = copy.copy(inner)
        wrapped.__class__ = Wrapper
        return wrapped

    monkeypatch.setenv("HF_TIKTOKEN_SPEED_UP", "1")
    vllm("hf")
    tokenizer = copy.deepcopy(sys.modules["vllm.tokenizers"].hf.get_cached_tokenizer(wrap(stock)))
    assert runs_our_engine(tokenizer)
    assert (tokenizer.encode("Once upon"), tokenizer.apply_chat_template()) == ([7454, 2402], "the wrapper's")


def test_sglang_speeds_up_tokenizers_and_processors_and_leaves_the_rest(sglang, stock, monkeypatch):
    monkeypatch.setenv("HF_TIKTOKEN_SPEED_UP", "1")
    assert runs_our_engine(sglang("tokenizer.get_tokenizer", stock))
    processor = WhisperProcessor.from_pretrained("openai/whisper-tiny")
    assert runs_our_engine(sglang("processor.get_processor", processor).tokenizer)
    for other in (ByT5Tokenizer(), SimpleNamespace(tokenizer=stock)):
        assert sglang("tokenizer.get_tokenizer", other) is other


def test_each_server_logs_once_whether_the_engine_runs(vllm, sglang, stock, monkeypatch, caplog):
    monkeypatch.setenv("HF_TIKTOKEN_SPEED_UP", "1")
    caplog.set_level("INFO")
    vllm("hf")
    sys.modules["vllm.tokenizers"].hf.get_cached_tokenizer(stock)
    sglang("tokenizer.get_tokenizer", ByT5Tokenizer())
    assert [(record.name, record.message) for record in caplog.records if "hf_tiktoken" in record.name] == [
        ("vllm.hf_tiktoken", "hf_tiktoken: the engine runs for openai-community/gpt2."),
        (
            "hf_tiktoken",
            "hf_tiktoken: the engine does not run for ByT5Tokenizer, since it is not a fast tokenizer.",
        ),
    ]


def test_a_vllm_without_the_registries_still_starts(vllm, monkeypatch, stock):
    monkeypatch.setitem(sys.modules, "vllm.renderers.registry", None)
    assert vllm("hf")[0] is stock


def test_a_mistyped_flag_is_refused(vllm, monkeypatch):
    monkeypatch.setenv("HF_TIKTOKEN_SPEED_UP", "fast")
    with pytest.raises(ValueError, match="Set it to 1 or 0"):
        vllm("hf")
