"""`TiktokenTokenizer`'s edits. Each goes into the backend's steps, so tokenizer.json is exact by itself."""

import re
from collections.abc import Sequence

from tokenizers import AddedToken, Tokenizer

from hf_tiktoken.convert import components
from hf_tiktoken.vocab import steps
from hf_tiktoken.vocab.spelling import unspell

# UTF-8 as a token can hold it: cut anywhere at both ends, and with no control character but white space.
_WIDE_CHARACTER = rb"[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\xf0-\xf4][\x80-\xbf]{3}"
_STRETCH_OF_TEXT = re.compile(
    rb"[\x80-\xbf]{0,3}(?:[\t\n\r -~]|%s)*(?:[\xc2-\xf4][\x80-\xbf]{0,2})?" % _WIDE_CHARACTER
)
# Letters such as é, ł and ° make such a stretch by chance, but hardly any of these: a space or a line end, a
# whole character, or with no ASCII a character's start or a byte that is spelled by a stand-in.
_SIGN_OF_SPELLING = re.compile(
    rb"[ \n]|%s|\A(?=[^!-~]{2,}\Z).*(?:[\xc2-\xf4][\x80-\xbf]|[\t\r\x80-\xa0\xad])" % _WIDE_CHARACTER
)


def marks_start_of_text(backend: Tokenizer) -> bool:
    """Whether each text gets SentencePiece's mark for a space. A second mark would be a token."""
    return any(
        step["type"] == "Prepend"
        or (step["type"] == "Metaspace" and step["prepend_scheme"] != "never" and step != steps.PREFIX_SPACE)
        for component in (backend.normalizer, backend.pre_tokenizer)
        for step in components.steps(component)
    )


def adds_prefix_space(backend: Tokenizer) -> bool:
    return steps.adds_prefix_space(components.steps(backend.pre_tokenizer))


def set_prefix_space(backend: Tokenizer, wanted: bool) -> None:
    if wanted == adds_prefix_space(backend):
        return
    pre_tokenizer = components.steps(backend.pre_tokenizer)
    if not steps.is_byte_level(pre_tokenizer):
        raise ValueError(
            "add_prefix_space cannot be set on a custom pre-tokenizer. Add the step to it instead."
        )
    components.install(backend, pre_tokenizer=steps.with_prefix_space(pre_tokenizer, wanted))
    if trims_offsets(backend):  # trimming has to know of that space
        set_trimming(backend, True)


def trims_offsets(backend: Tokenizer) -> bool:
    return steps.trims_offsets(components.steps(backend.post_processor))


def set_trimming(backend: Tokenizer, wanted: bool) -> None:
    current = components.steps(backend.post_processor)
    components.install(
        backend, post_processor=steps.with_trimming(current, wanted, adds_prefix_space(backend))
    )


def prepare_decoder(backend: Tokenizer, new_tokens: Sequence[str | AddedToken]) -> None:
    """A byte-level decoder takes letters such as é for single bytes, so it needs a step to undo that.

    Raises:
        ValueError: A token is how the vocabulary writes other bytes. The backend is then unchanged.
    """
    misread = set(filter(steps.misread_by_decoder, map(str, new_tokens)))
    plain = {token for token in new_tokens if isinstance(token, str)}  # an AddedToken is meant as written
    respelled = steps.respelled_tokens(components.steps(backend.decoder)) if misread else None
    if respelled is None:
        return
    for token in sorted(misread.difference(map(str, backend.get_added_tokens_decoder().values()))):
        if (id_ := backend.token_to_id(token)) is not None:
            raise ValueError(
                f"{token!r} cannot be added: it is how the vocabulary writes token {id_}, which stands "
                f"for the bytes {unspell(token)!r}. Leave it out; such text still encodes. For "
                "more tokens of a language, use hf_tiktoken.extend_vocabulary(tok, texts)."
            )
        content = unspell(token) or b""
        if token in plain and _STRETCH_OF_TEXT.fullmatch(content) and _SIGN_OF_SPELLING.search(content):
            raise ValueError(
                f"{token!r} cannot be added: it is how a vocabulary writes the bytes {content!r}, and an "
                "added token matches only its own letters. To give a tokenizer more tokens for some text, "
                "use hf_tiktoken.extend_vocabulary(tok, texts). If it is a real word, "
                f"pass transformers.AddedToken({token!r})."
            )
    components.install(backend, decoder=steps.decoder_for(misread.union(respelled)))


def renew_decoder(backend: Tokenizer) -> None:
    """After training, which keeps only some of the added tokens."""
    if steps.respelled_tokens(components.steps(backend.decoder)) is not None:
        added = map(str, backend.get_added_tokens_decoder().values())
        components.install(backend, decoder=steps.decoder_for(added))
