"""Fitting text to a token budget: `split_text` cuts it into chunks, and `truncate_text` shortens it.

Start with chunks.py and truncating.py, which hold those two functions. splitter.py chooses each cut from the
places that boundaries.py finds, or that markdown.py finds in Markdown. folder.py writes chunks as files.
"""

from hf_tiktoken.tools.splitting.chunks import Chunk, MarkdownChunk, split_text
from hf_tiktoken.tools.splitting.truncating import truncate_text

__all__ = ["Chunk", "MarkdownChunk", "split_text", "truncate_text"]
