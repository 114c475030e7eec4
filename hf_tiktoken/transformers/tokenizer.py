"""`TiktokenTokenizer` and `load`: how it is made, edited and saved, and where it departs from stock."""

import codecs
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, Unpack, get_args

import numpy as np
from tokenizers import AddedToken, Tokenizer, processors
from transformers.tokenization_utils_base import BatchEncoding

from hf_tiktoken._support.tokens import FlatTokens
from hf_tiktoken.convert import build_backend, components
from hf_tiktoken.convert.to_tiktoken import exact_ranks, exact_vocabulary
from hf_tiktoken.engine.backend_state import BackendState
from hf_tiktoken.engine.fallback import check_runs
from hf_tiktoken.engine.kernels.windows import NO_SEQUENCE
from hf_tiktoken.engine.template import Slot, Template, read_markers
from hf_tiktoken.engine.texts import as_strings, own_texts, repaired
from hf_tiktoken.engine.tokens import Allowed
from hf_tiktoken.transformers import editing, saving
from hf_tiktoken.transformers.batch.arrangements import RowFormat, Truncation
from hf_tiktoken.transformers.batch.inputs import PLAIN_TEXTS, Inputs, read_inputs
from hf_tiktoken.transformers.batch.layout import Layout
from hf_tiktoken.transformers.batch.rows import Cells, cells
from hf_tiktoken.transformers.call_plan import (
    Keywords,
    allowed_by,
    checked_separator,
    output_keys,
    read_truncation,
    separator_for,
)
from hf_tiktoken.transformers.calls import EngineCalls
from hf_tiktoken.transformers.keywords import (
    RESOLVE_OPTIONS,
    EngineMode,
    FolderOptions,
    LoadOptions,
    StockOptions,
    for_resolve,
    with_class_options,
    with_whisper_prompt,
)
from hf_tiktoken.vocab import Source, Spec, resolve, sources, steps
from hf_tiktoken.vocab.folders import HUB_OPTIONS
from hf_tiktoken.vocab.models import model_named
from hf_tiktoken.vocab.ranked import without_gap_padding

if TYPE_CHECKING:
    import tiktoken


class TiktokenTokenizer(EngineCalls):
    """A fast tokenizer that gives tiktoken's ids.

    Make one with `load`, or with `from_encoding`, `from_model`, `from_rank_file` or `from_pretrained`. Each
    takes the stock options and these:

    Args:
        engine: "auto" uses the compiled engine where it can run, "compiled" also warns where it cannot, and
            "tokenizers" never uses it. Results are the same.
        word_separator: What goes before each pre-split word after the first. Use "" for Chinese or Japanese.
            The default is a space, unless the tokenizer marks the start of each text with one of its own.
        trim_offsets: Leave spaces out of the offsets.
        add_prefix_space: Put a space before a text that has none.

    Example:
        >>> TiktokenTokenizer.from_encoding("gpt2")("Once upon")["input_ids"]
        [7454, 2402]
    """

    _saves_portable = False
    """What `save_pretrained` does if it is not told."""

    def __init__(
        self,
        *args: Any,
        engine: EngineMode = "auto",
        word_separator: str = ...,  # type: ignore[assignment]
        trim_offsets: bool | None = None,
        add_prefix_space: bool | None = None,
        **kwargs: Any,
    ) -> None:
        if engine not in get_args(EngineMode):
            raise ValueError(f"engine must be one of {', '.join(get_args(EngineMode))}, not {engine!r}.")
        spec = kwargs.pop("_spec", None)
        if file := kwargs.pop("tokenizer_file", None):
            spec = sources.resolve_pretrained(Path(file))
        if kwargs.get("tokenizer_object"):
            spec = None
        elif spec is None:
            raise ValueError(
                "Make a TiktokenTokenizer with from_encoding, from_rank_file or from_pretrained."
            )
        self.engine = engine
        if spec:
            kwargs = self._take_spec(spec, kwargs)
        # An auto_map names Python files of the source folder, which a new folder would not have.
        kwargs.pop("auto_map", None)
        adds = {key: kwargs.pop(key, None) for key in ("add_bos_token", "add_eos_token")}
        for name in HUB_OPTIONS:
            kwargs.pop(name, None)
        super().__init__(*args, **kwargs, add_prefix_space=None)
        if word_separator is ...:
            word_separator = "" if editing.marks_start_of_text(self._backend) else " "
        self.word_separator = checked_separator(word_separator)
        # Scripts pass this to every tokenizer, and those that are not byte-level have no use for it.
        if steps.is_byte_level(components.steps(self._backend.pre_tokenizer)):
            self.add_prefix_space = add_prefix_space
        if trim_offsets is not None:
            self.trim_offsets = trim_offsets
        self._set_markers(**adds)
        self.init_kwargs |= {
            "engine": engine,
            "word_separator": self.word_separator,
            "trim_offsets": trim_offsets,
        }
        if state := self._state:
            state.refresh()
            state.is_handed_out = False  # only the stock constructor has had it
        self._current()  # now, so that no call waits for the engine and forked workers inherit it

    def _take_spec(self, spec: Spec, options: dict[str, Any]) -> dict[str, Any]:
        """Build the backend, and return the options for the stock constructor."""
        if "pad_token" in options:
            spec = without_gap_padding(spec)
        roles = {key: str(options[key]) for key in self.SPECIAL_TOKENS_ATTRIBUTES if options.get(key)}
        vars(self)["_tokenizer"] = BackendState(build_backend(spec.with_roles(roles)), spec.model)
        if spec.saved_call:
            saved = components.parse(spec.saved_call)
            if saved.truncation:
                self._backend.enable_truncation(**saved.truncation)
            if saved.padding:
                self._backend.enable_padding(**saved.padding)
        return {"name_or_path": spec.name, **spec.roles, **options}

    @classmethod
    def _from_spec(cls, spec: Spec, options: Mapping[str, Any], *inputs: Any) -> Self:
        """Every constructor ends here. The caller's options win over the folder's settings."""
        spec.warn_of_assumption()
        given = {key: value for key, value in options.items() if key not in RESOLVE_OPTIONS}
        if "additional_special_tokens" in given:
            given.setdefault("extra_special_tokens", given.pop("additional_special_tokens"))
        if "pad_token" not in spec.roles and given.get("eos_token"):
            given.setdefault("pad_token", given["eos_token"])
        settings = {key: value for key, value in spec.settings.items() if key != "tokenizer_class"}
        spec = with_whisper_prompt(with_class_options(spec, given), settings, given)
        tokenizer = cls(*inputs, **settings | given, _spec=spec)
        tokenizer._saves_portable = saving.was_saved_portable(spec.settings)
        return tokenizer

    @classmethod
    def from_encoding(cls, encoding: "str | tiktoken.Encoding", **options: Unpack[LoadOptions]) -> Self:
        """Make a tokenizer from a named encoding or a `tiktoken.Encoding`.

        Args:
            encoding: A family such as "cl100k_base", a tiktoken plug-in's encoding, or an `Encoding`.
            **options: As for `load`.

        Returns:
            A tokenizer with the encoding's ids.

        Raises:
            ValueError: No encoding has that name, or its pattern cannot be made exact.
            OSError: Its file is not on this machine and could not be downloaded.

        Example:
            >>> TiktokenTokenizer.from_encoding("gpt2", padding_side="left").encode("Once upon")
            [7454, 2402]
        """
        return cls._from_spec(sources.resolve_encoding(encoding, **for_resolve(options)), options)

    @classmethod
    def from_model(cls, model: str, **options: Unpack[LoadOptions]) -> Self:
        """Make the tokenizer of an OpenAI model.

        Args:
            model: A name such as "gpt-4o", in any letter case. It may be a fine-tune's, or have a prefix
                such as "azure/".
            **options: As for `load`.

        Returns:
            A tokenizer with the model's ids. If OpenAI has not published them, a warning says so.

        Raises:
            ValueError: The name is not that of an OpenAI model.
            OSError: Its file is not on this machine and could not be downloaded.

        Example:
            >>> TiktokenTokenizer.from_model("davinci").name_or_path
            'r50k_base'
        """
        return cls._from_spec(sources.resolve_model(model_named(model), **for_resolve(options)), options)

    @classmethod
    def from_rank_file(
        cls,
        path: Source,
        family: str | None = None,
        pattern: str | None = None,
        special_tokens: Mapping[str, int] | None = None,
        **options: Unpack[LoadOptions],
    ) -> Self:
        """Make a tokenizer from a rank file or a tekken.json.

        Args:
            path: The file. A known one is recognised by its ranks; any other needs `family` or `pattern`.
            family: The family whose pattern and special tokens it takes.
            pattern: The split pattern, written as for tiktoken.
            special_tokens: Names and ids, which replace the family's.
            **options: As for `load`.

        Returns:
            A tokenizer whose ids are the ranks. If its family had to be assumed, a warning says so.

        Raises:
            FileNotFoundError: There is no such file.
            ValueError: The file is faulty, or it is not known and neither `family` nor `pattern` is given.

        Example:
            >>> import tempfile
            >>> with tempfile.TemporaryDirectory() as folder:
            ...     load("gpt2").save_rank_file(path := f"{folder}/mine.tiktoken")
            ...     tok = TiktokenTokenizer.from_rank_file(path, "gpt2", special_tokens={"<|end|>": 50256})
            >>> tok.encode("Once<|end|>")
            [7454, 50256]
        """
        given = {**options, "family": family, "pattern": pattern, "special_tokens": special_tokens}
        return cls._from_spec(sources.resolve_pretrained(Path(path), **for_resolve(given)), given)

    @classmethod
    def from_pretrained(  # type: ignore[override]
        cls, pretrained_model_name_or_path: Source, *inputs: Any, **kwargs: Unpack[FolderOptions]
    ) -> Self:
        """Load the tokenizer.json of a folder or Hub repository, or failing that its rank file.

        Args:
            pretrained_model_name_or_path: A folder, a Hub id, or a tokenizer.json under any name.
            *inputs: Passed to the constructor, for a subclass that takes any.
            **kwargs: As for `load`. They win over the folder's configuration.

        Returns:
            A tokenizer with the folder's roles, added tokens, chat template and settings.

        Raises:
            FileNotFoundError: There is no such folder, or it holds neither kind of file.
            OSError: A download failed.
            ValueError: A file is faulty, or does not say enough to give every token its right id.

        Example:
            >>> TiktokenTokenizer.from_pretrained("openai-community/gpt2").model_max_length
            1024
        """
        spec = sources.resolve_pretrained(pretrained_model_name_or_path, **for_resolve(kwargs))
        return cls._from_spec(spec, kwargs, *inputs)

    @classmethod
    def _patch_mistral_regex(cls, tokenizer: Tokenizer, name: str, *args: Any, **kwargs: Any) -> Tokenizer:  # type: ignore[override]
        """Only on request: the stock check asks the Hub about every large vocabulary."""
        if not kwargs.get("fix_mistral_regex"):
            return tokenizer
        return super()._patch_mistral_regex(
            tokenizer, name, *args, **kwargs | {"is_local": os.path.isdir(name)}
        )

    # Where calls depart from the stock class.

    def encode_flat(
        self,
        texts: str | Iterable[str],
        offsets: bool = False,
        add_special_tokens: bool = True,
        split_special_tokens: bool | None = None,
    ) -> FlatTokens:
        """Encode into one NumPy array, with no Python object for any token.

        Args:
            texts: One text or many. An Arrow array is read in place.
            offsets: Also give each token's place in its text.
            add_special_tokens: Add BOS and EOS as a call does.
            split_special_tokens: Read the names of special tokens as plain text. None takes the tokenizer's.

        Returns:
            The ids that `self(texts)` gives, end to end, and where each text's ids start.

        Raises:
            TypeError: If a text is no string.

        Example:
            >>> from hf_tiktoken import load
            >>> flat = load("gpt2").encode_flat(["Hello world", "Hi"])
            >>> flat.ids.tolist(), flat.row_starts.tolist()
            ([15496, 995, 17250], [0, 2, 3])
        """
        texts, cache = [texts] if isinstance(texts, str) else texts, self._current()
        if cache and (template := cache.template) and not self._overridden("_encode_plus"):
            template = template if add_special_tokens else template.without_special_tokens()
            tokens = cache.encoder.encode(texts, allowed_by(self, split_special_tokens), offsets)
            table: Cells = Layout(tokens, RowFormat(template), PLAIN_TEXTS)
        else:
            given = {"add_special_tokens": add_special_tokens, "split_special_tokens": split_special_tokens}
            table = cells(self._encode_as_stock(as_strings(own_texts(texts)), None, given))
        return FlatTokens(table.column("ids"), table.row_starts, table.column("offsets") if offsets else None)

    def encode_plain(
        self, texts: str | Iterable[str], *, offsets: bool = False, word_ids: bool = False
    ) -> FlatTokens:
        """Encode the texts alone: no BOS or EOS, untrimmed offsets, and special tokens read as plain text.

        Args:
            texts: One text or many.
            offsets: Also give each token's place in its text.
            word_ids: Also give the number of each token's word in its text.

        Returns:
            The tokens of all texts, end to end, and where each text's tokens start.

        Raises:
            TypeError: If a text is no string.

        Example:
            >>> from hf_tiktoken import load
            >>> load("gpt2").encode_plain("Hello world", offsets=True).offsets.tolist()
            [[0, 5], [5, 11]]
        """
        texts = [texts] if isinstance(texts, str) else texts
        return self._encoder().encode_plain(texts, offsets=offsets, word_ids=word_ids)

    def _encode_as_stock(self, text: object, text_pair: object, given: Keywords) -> BatchEncoding:
        """The stock method, with this class's inputs and errors. What it writes goes to a spare backend."""
        inputs = texts, grouping, is_batch = read_inputs(text, text_pair, separator_for(self, given))
        allowed = self._allowed_in(texts, given)
        if (truncation := read_truncation(self, given)) and truncation.stride:
            self._refuse_what_would_panic(inputs, allowed, given.get("add_special_tokens", True), truncation)
        texts = repaired(as_strings(list(texts)))
        check_runs(texts)
        samples = grouping.samples(texts)
        if not samples:
            return BatchEncoding(
                {key: [] for key in output_keys(self, given)}, [], given.get("return_tensors")
            )
        arguments = [samples] if is_batch else samples if grouping.is_pair is None else samples[0]
        given = given | {"split_special_tokens": allowed is not None}
        if (state := self._state) is None:
            return self._run_stock(self._tokenizer, arguments, given)
        with state.spare(allowed) as backend:
            return self._run_stock(backend, arguments, given)

    def _refuse_what_would_panic(
        self, inputs: Inputs, allowed: Allowed, add_special_tokens: bool, truncation: Truncation
    ) -> None:
        """The backend panics on a stride that leaves no room, so the rows are first laid out here."""
        n_single, n_pair = (
            add_special_tokens * self.num_special_tokens_to_add(pair) for pair in (False, True)
        )
        special, bare = (Slot(NO_SEQUENCE, 0),), Template()
        template = Template(bare.single + special * n_single, bare.pair + special * n_pair)
        tokens = self._encoder(exact=False).encode(inputs.texts, allowed)
        Layout(tokens, RowFormat(template, truncation), inputs.grouping).column("ids")

    def token_bytes(self, ids: Iterable[int]) -> list[bytes]:
        """Give the bytes that each id stands for.

        Args:
            ids: Token ids.

        Returns:
            The bytes of each, which need not be whole characters.

        Raises:
            ValueError: If an id is no token.

        Example:
            >>> from hf_tiktoken import load
            >>> load("gpt2").token_bytes([15496, 995])
            [b'Hello', b' world']
        """
        return self._encoder().token_bytes(ids)

    def _decode(self, token_ids: Any, skip_special_tokens: bool = False, *args: Any, **kwargs: Any) -> str:
        errors = kwargs.pop("errors", "replace")
        ids = token_ids["input_ids"] if isinstance(token_ids, dict) else token_ids
        try:
            text = super()._decode(token_ids, skip_special_tokens, *args, **kwargs)
        except OverflowError:
            ids = np.ravel(ids).tolist()
            if -100 in ids:
                raise ValueError(
                    "-100 is a masked label, not a token id. Drop it first: [i for i in ids if i != -100]."
                ) from None
            raise ValueError(
                f"Token ids lie between 0 and {len(self) - 1}; got {min(ids)} to {max(ids)}."
            ) from None
        if errors == "replace":
            return text
        codecs.lookup_error(errors)  # a misspelt name is refused even where no character is broken
        return self._encoder().text_of(np.ravel(ids).tolist(), bool(skip_special_tokens), errors)

    # Edits.

    def _template_markers(self) -> tuple[bool, bool]:
        """Whether the backend starts a text with BOS, and whether it ends one with EOS."""
        before, after = read_markers(components.steps(self._backend.post_processor))
        return before[:1] == [self.bos_token_id], after[-1:] == [self.eos_token_id]

    def _set_markers(self, **wanted: bool | None) -> None:
        """Apply `add_bos_token` and `add_eos_token` where they are given."""
        # The stock class forgets these on loading, and would then drop BOS at the next change to either.
        self._add_bos_token, self._add_eos_token = self._template_markers()
        for key, value in wanted.items():
            role = key.removeprefix("add_")
            if value and getattr(self, role) is None:
                raise ValueError(
                    f"{self.name_or_path} has no {role} for {key}=True. "
                    f"Name one with {role}= (--{role.replace('_', '-')})."
                )
            if value is not None and value != getattr(self, key):
                setattr(self, key, value)

    @property
    def add_prefix_space(self) -> bool:
        """Whether a space is put before a text that has none. Setting it edits the backend, and is saved.

        Raises:
            ValueError: On setting it, if the tokenizer is not byte-level.

        Example:
            >>> from hf_tiktoken import load
            >>> tok = load("gpt2")
            >>> tok.add_prefix_space = True
            >>> tok.tokenize("Once upon")
            ['ĠOnce', 'Ġupon']
        """
        return editing.adds_prefix_space(self._backend)

    @add_prefix_space.setter
    def add_prefix_space(self, value: bool | None) -> None:
        if value is not None:
            editing.set_prefix_space(self._backend, bool(value))

    @property
    def trim_offsets(self) -> bool:
        """Whether spaces are left out of the offsets. Setting it edits the backend, and is saved.

        Example:
            >>> from hf_tiktoken import load
            >>> tok = load("gpt2")
            >>> tok.trim_offsets = True
            >>> tok("Once upon", return_offsets_mapping=True)["offset_mapping"]
            [(0, 4), (5, 9)]
        """
        return editing.trims_offsets(self._backend)

    @trim_offsets.setter
    def trim_offsets(self, value: bool) -> None:
        if value != self.trim_offsets:
            editing.set_trimming(self._backend, bool(value))

    def update_post_processor(self) -> None:
        # The stock method replaces the whole post-processor, which would end the trimming.
        trims = self.trim_offsets
        super().update_post_processor()
        self.trim_offsets = trims

    def _add_tokens(self, new_tokens: list[str | AddedToken], special_tokens: bool = False) -> int:  # type: ignore[override]
        editing.prepare_decoder(self._backend, new_tokens)
        return super()._add_tokens(new_tokens, special_tokens)

    def train_new_from_iterator(self, *args: Any, **kwargs: Any) -> Self:
        """As the stock method. The new tokenizer keeps this one's pattern and options."""
        trained = super().train_new_from_iterator(*args, **kwargs)
        trained.engine, trained.word_separator = self.engine, self.word_separator
        trained.trim_offsets, trained._saves_portable = self.trim_offsets, self._saves_portable
        editing.renew_decoder(trained._backend)
        trained._announce_edit()
        # The stock method leaves the old ids in a template that follows trimming.
        is_nested = isinstance(self._backend.post_processor, processors.Sequence)
        if is_nested and (self.add_bos_token or self.add_eos_token):
            trained._add_bos_token, trained._add_eos_token = self.add_bos_token, self.add_eos_token
            trained.update_post_processor()
        return trained

    # Saving.

    def to_tiktoken(self) -> "tiktoken.Encoding":
        """An `Encoding` with the same ids, in which added tokens are special. It does not normalize.

        Raises:
            ValueError: tiktoken could give other ids, as for added tokens that start alike or strip spaces,
                or a normalizer other than NFC.

        Example:
            >>> load("gpt2").to_tiktoken().encode("Once upon")
            [7454, 2402]
        """
        name = os.path.basename(self.name_or_path) or "tokenizer"
        return exact_vocabulary(self._backend, name).to_tiktoken()

    def save_rank_file(self, path: Source) -> None:
        """Write the vocabulary in tiktoken's format, which holds no pattern and no added tokens.

        Args:
            path: The file to write or replace.

        Raises:
            ValueError: The tokenizer is not byte-level BPE with one split pattern and merges in order of id.

        Example:
            >>> import tempfile
            >>> with tempfile.TemporaryDirectory() as folder:
            ...     load("gpt2").save_rank_file(f"{folder}/gpt2.tiktoken")
            ...     load(f"{folder}/gpt2.tiktoken", family="gpt2").encode("Once upon")
            [7454, 2402]
        """
        saving.save_ranks(exact_ranks(self._backend, "This tokenizer"), Path(path))

    def save_pretrained(
        self, save_directory: Source, *args: Any, portable: bool | None = None, **kwargs: Any
    ) -> tuple[str, ...]:
        """Save for `AutoTokenizer`, in place of any tokenizer in the folder.

        Args:
            save_directory: The folder, which is made if need be.
            portable: Write a standard folder, which loads as the stock class and in other libraries.
                The default is to do so only if this tokenizer was loaded from one that was saved that way.
            **kwargs: The stock options, such as `push_to_hub`.

        Returns:
            The paths of the files written.

        Raises:
            OSError: The files could not be written. Earlier ones are then unchanged.

        Example:
            >>> import tempfile
            >>> with tempfile.TemporaryDirectory() as folder:
            ...     [os.path.basename(file) for file in load("gpt2").save_pretrained(folder, portable=True)]
            ['tokenizer_config.json', 'tokenizer.json']
        """
        portable = self._saves_portable if portable is None else portable
        return saving.save(self, super().save_pretrained, save_directory, portable, *args, **kwargs)

    def save_vocabulary(self, save_directory: Source, filename_prefix: str | None = None) -> tuple[str, ...]:  # type: ignore[override]
        """Write only the model's own files, which hold no pattern. For BPE: vocab.json and merges.txt.

        Args:
            save_directory: The folder, which is made if need be.
            filename_prefix: Goes before each file's name, with a hyphen.

        Returns:
            The paths of the files written.

        Raises:
            OSError: The files could not be written. Earlier ones are then unchanged.

        Example:
            >>> import tempfile
            >>> with tempfile.TemporaryDirectory() as folder:
            ...     [os.path.basename(file) for file in load("gpt2").save_vocabulary(folder)]
            ['vocab.json', 'merges.txt']
        """
        return saving.save_model_files(self._backend, Path(save_directory), filename_prefix)

    def get_chat_template(self, chat_template: str | None = None, tools: list[dict] | None = None) -> str:
        """As the stock method, but a missing template's error says where to get one."""
        if chat_template is None and self.chat_template is None:
            raise ValueError(
                f"{self.name_or_path or 'This tokenizer'} has no chat template. A rank file holds none. "
                "A chat model's Hub repository has it as chat_template.jinja, or under chat_template in "
                "tokenizer_config.json. Load that repository, or give the template's text as chat_template= "
                "(its file as --chat-template to `hf-tiktoken convert`)."
            )
        return super().get_chat_template(chat_template, tools)

    @classmethod
    def register_for_auto_class(cls, auto_class: object = "AutoTokenizer") -> None:
        """Does nothing: the stock method would make every later save copy this package's source."""


def load(
    source: "Source | tiktoken.Encoding",
    *,
    engine: EngineMode = "auto",
    family: str | None = None,
    pattern: str | None = None,
    special_tokens: Mapping[str, int] | None = None,
    more_special_tokens: Mapping[str, int] | None = None,
    add_bos_token: bool | None = None,
    add_prefix_space: bool | None = None,
    trim_offsets: bool | None = None,
    word_separator: str = ...,  # type: ignore[assignment]
    **options: Unpack[StockOptions],
) -> TiktokenTokenizer:
    """Make a transformers tokenizer from a name, a file or a folder.

    Args:
        source: A family such as "cl100k_base", an OpenAI model, a `tiktoken.Encoding`, a rank file, a
            tokenizer.json, a folder or a Hub id. A file or folder wins over a name.
        engine: "auto" uses the compiled engine where it can run, "compiled" also warns where it cannot, and
            "tokenizers" never uses it. Results are the same.
        family: For a rank file: the family whose pattern and special tokens it takes.
        pattern: For a rank file: the split pattern, written as for tiktoken.
        special_tokens: For a rank file: names and ids, which replace the family's.
        more_special_tokens: For any tiktoken vocabulary: names and ids to add to its special tokens.
        add_bos_token: Put BOS before each text. None keeps what the source does, here and in the next two.
        add_prefix_space: Put a space before a text that has none.
        trim_offsets: Leave spaces out of the offsets.
        word_separator: What goes before each pre-split word after the first. Use "" for Chinese or Japanese.
        **options: The stock options, such as `padding_side` and `pad_token`, and the Hub's, such as `token`.

    Returns:
        A `PreTrainedTokenizerFast`. If its vocabulary or family had to be assumed, a warning says so.

    Raises:
        FileNotFoundError: Nothing has that name, or the folder holds no vocabulary.
        TypeError: An option is misspelt.
        OSError: A download failed.
        ValueError: A file is faulty, or does not say enough to give every token its right id.

    Example:
        >>> tok = load("gpt2")
        >>> tok("Once upon")["input_ids"]
        [7454, 2402]
    """
    spec = resolve(
        source,
        family=family,
        pattern=pattern,
        special_tokens=special_tokens,
        more_special_tokens=more_special_tokens,
        **for_resolve(options),
    )
    given = {**options, "engine": engine, "add_bos_token": add_bos_token}
    given |= {"add_prefix_space": add_prefix_space, "trim_offsets": trim_offsets}
    if word_separator is not ...:
        given["word_separator"] = word_separator
    return TiktokenTokenizer._from_spec(spec, given)
