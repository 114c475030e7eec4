"""Which chat templates a tokenizer has, and which one a chat gets. Asking does not import Jinja."""

from collections.abc import Mapping

from hf_tiktoken.vocab.spec import Spec


def template_sources(tokenizer: object, spec: Spec) -> dict[str, str]:
    """By name, the templates that a loaded tokenizer has now, or else those saved with its files."""
    saved = getattr(tokenizer, "chat_template", spec.settings.get("chat_template")) or {}
    if isinstance(saved, list):
        return {entry["name"]: entry["template"] for entry in saved}
    return {"default": saved} if isinstance(saved, str) else dict(saved)


def choose_source(sources: Mapping[str, str], has_tools: bool) -> str:
    name = "tool_use" if has_tools and "tool_use" in sources else "default"
    if name not in sources:
        raise ValueError(
            f"The tokenizer has no default chat template, only {', '.join(sources)}. Load it, set "
            "its chat_template to one of them, and give that tokenizer instead."
        )
    return sources[name]
