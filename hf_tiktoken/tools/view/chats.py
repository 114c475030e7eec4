"""A chat's tokens, with those marked that a model would learn."""

from hf_tiktoken._support.tokens import FlatTokens
from hf_tiktoken.corpus.chats.labelling import ChatLabeller, RenderedChat
from hf_tiktoken.corpus.rows import LABELS, NOT_LEARNED, OFFSETS
from hf_tiktoken.tools.view import TokenView
from hf_tiktoken.tools.view.model import Detail
from hf_tiktoken.tools.view.segments import segments_from, tokens_of, visible_name


def show_chat(
    labeller: ChatLabeller, chat: RenderedChat, name: str, details: tuple[Detail, ...]
) -> TokenView:
    """The very ids and labels that `encode --chat` would write."""
    row = labeller.encode([chat], offsets=True)
    tokens = tokens_of(labeller.encoder, FlatTokens(row.ids, row.row_starts, row.extras[OFFSETS], None))
    labels = row.extras[LABELS].tolist()
    marked = (t._replace(learned=label != NOT_LEARNED) for t, label in zip(tokens, labels, strict=True))
    text = chat.text.translate(chat.originals)
    return TokenView(visible_name(name), text, segments_from(marked, text), [], details, shows_labels=True)
