"""The prompt tokens of a request to OpenAI's Chat Completions or Responses API.

Start at `counting`, which holds the public functions. `tally` walks a request, `declarations` writes
tools as the model sees them, and `rules` and `images` hold each model's figures. A model that has a chat
template is counted by `templates` instead.
"""

from hf_tiktoken.tools.chat.counting import ChatCount, count_chat, count_request
from hf_tiktoken.tools.chat.trimming import trim_chat

__all__ = ["ChatCount", "count_chat", "count_request", "trim_chat"]
