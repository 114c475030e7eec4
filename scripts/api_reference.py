"""Writes docs/api.md from the docstrings of the public names.

python scripts/api_reference.py
"""

import inspect
import re
import textwrap
import typing
from pathlib import Path

import hf_tiktoken
from hf_tiktoken import corpus, ner, vocabularies

PAGE = Path(__file__).parents[1] / "docs" / "api.md"
INTRODUCTION = """\
# API reference

Every public name, from its docstring. `python scripts/api_reference.py` writes this page, and the examples
run as doctests. `TiktokenTokenizer` also has all the methods of transformers' `PreTrainedTokenizerFast`.

`TokenizerLike` is the type of the tools' `tokenizer` argument: anything that `load` takes, any fast
tokenizer of transformers, or a `tokenizers.Tokenizer`.
"""
MODULES = {"": hf_tiktoken, "ner.": ner, "corpus.": corpus, "vocabularies.": vocabularies}
_SECTION = re.compile(r"^(Args|Attributes|Returns|Yields|Raises|Examples?):\n", re.MULTILINE)


def public_objects():
    """Each public function and class by its dotted name, with the methods that this package documents."""
    for prefix, module in MODULES.items():
        names = set(module.__all__) - set(hf_tiktoken.__all__ if prefix else ())
        for name in sorted(names, key=str.lower):
            value = getattr(module, name)
            if callable(value) and not typing.get_origin(value):
                yield prefix + name, value
            if inspect.isclass(value):
                yield from ((f"{prefix}{name}.{member}", found) for member, found in _own_members(value))


def _own_members(owner):
    for name in dir(owner):
        member = inspect.getattr_static(owner, name)
        function = member.fget if isinstance(member, property) else getattr(member, "__func__", member)
        # An override that carries the stock method's docstring also carries its module.
        is_ours = inspect.isfunction(function) and function.__module__.startswith("hf_tiktoken")
        if is_ours and not name.startswith("_") and function.__doc__:
            yield name, member if isinstance(member, property) else function


def _signature(name, value):
    """Without annotations, which Python versions print differently. An editor shows them."""
    if isinstance(value, property):
        return name
    parameters = inspect.signature(value).parameters.values()
    kept = [p.replace(annotation=p.empty) for p in parameters if p.name not in ("self", "cls")]
    call = f"{name}{inspect.Signature(kept)}".replace("=Ellipsis", "=...")
    return textwrap.fill(call, 110, subsequent_indent="    ", break_on_hyphens=False)


def _as_markdown(docstring):
    summary, *rest = _SECTION.split(docstring)
    blocks = [summary.strip()]
    for title, indented in zip(rest[::2], rest[1::2], strict=True):
        body = textwrap.dedent(indented).strip()
        if title.startswith("Example"):
            blocks.append(f"```pycon\n{body}\n```")
        elif title in ("Returns", "Yields"):
            blocks.append(f"**{title}:** {body}")
        else:
            entries = (" ".join(entry.split()) for entry in re.split(r"\n(?=\S)", body))
            items = (re.sub(r"^([\w*, ]+):", r"`\1`:", entry) for entry in entries)
            blocks.append(f"**{title}**\n\n" + "\n".join(f"- {item}" for item in items))
    return "\n\n".join(blocks)


def render():
    parts = [INTRODUCTION]
    for name, value in public_objects():
        is_member = name[: name.rfind(".") + 1] not in MODULES
        heading, signature = f"{'###' if is_member else '##'} `{name}`", _signature(name, value)
        parts.append(f"{heading}\n\n```text\n{signature}\n```\n\n{_as_markdown(inspect.getdoc(value))}\n")
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(render(), "utf-8")
