"""`hf-tiktoken verify`. `convert` ends with the same check, and takes its source in the same way."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

from hf_tiktoken.cli import shared_options as shared
from hf_tiktoken.cli.arguments import Option
from hf_tiktoken.cli.output import note, printable, progress
from hf_tiktoken.corpus.reading import Format, find_files, size_of, stream_text

if TYPE_CHECKING:
    from hf_tiktoken.tools.verifying import Verdict
    from hf_tiktoken.vocab import Spec

DIFFERENT = 1
SpecialTokensOption = Annotated[
    Sequence[str],
    Option("--special-token", "NAME=ID", help="Add a special token, in place of any with that name or id."),
]


class VerifyCommand(NamedTuple):
    """Check a tokenizer folder against tiktoken. On a difference, show the text and exit with status 1.

    Example: hf-tiktoken verify my-tokenizer --against cl100k_base corpus.txt
    """

    folder: Annotated[Path, Option("FOLDER", help="A saved tokenizer, whatever made it.")]
    paths: Annotated[
        Sequence[Path],
        Option("PATH", help="Text files, folders or globs to check beside the built-in texts."),
    ] = ()
    against: Annotated[
        str | None,
        Option(
            "--against",
            "SOURCE",
            help="The reference: a family or model name, rank file, folder or Hub id.",
            default="worked out from the folder's ranks",
        ),
    ] = None
    family: shared.FamilyOption = None
    pattern: shared.PatternOption = None
    special_tokens: SpecialTokensOption = ()
    text_encoding: shared.TextEncodingOption = shared.DEFAULT_TEXT_ENCODING

    def run(self) -> int:
        if (self.family or self.pattern or self.special_tokens) and not self.against:
            raise ValueError(
                "--family, --pattern and --special-token describe the --against source. Add that option."
            )
        files = find_files(self.paths, Format.WHOLE, note, text_encoding=self.text_encoding)
        for file in files:
            size_of(file.path)  # a missing file is reported before the slow part
        spec = self.against and resolve_source(self.against, self.family, self.pattern, self.special_tokens)
        with progress("Checking"):
            from hf_tiktoken.tools import verifying

            reference = verifying.reference_for(spec) if spec else None
            texts = (part for file in files for part in stream_text(file.path, self.text_encoding))
            verdict = verifying.verify(self.folder, reference, texts)
        return print_verdict(verdict)


def resolve_source(
    source: str, family: str | None, pattern: str | None, special_tokens: Sequence[str]
) -> "Spec":
    """The `Spec` of a source with the command's options. Anything that had to be assumed is noted."""
    from hf_tiktoken.vocab import resolve

    more: dict[str, int] = {}
    for entry in special_tokens:
        name, _, id_ = entry.rpartition("=")
        if not name or not id_.strip().isdecimal():
            raise ValueError(f"--special-token takes NAME=ID, as in '<|im_end|>=100265', not {entry!r}.")
        if more.setdefault(name, int(id_)) != int(id_):
            raise ValueError(f"--special-token gives {name!r} two ids, {more[name]} and {id_}. Keep one.")
    spec = resolve(source, family=family, pattern=pattern, more_special_tokens=more or None)
    shared.note_assumption(spec)
    return spec


def print_verdict(verdict: "Verdict", *, passed: str = "", failed: str = "") -> int:
    """Print the verdict and the closing line that fits it, and return the exit status."""
    lines = [f"Reference: {verdict.reference}"]
    if difference := verdict.difference:
        what = "decoded text" if isinstance(difference.expected, str) else "ids"
        oracle = "tiktoken" if verdict.reference.startswith("tiktoken") else "expected"
        lines += [
            f"Different {what} from {difference.reader}:",
            f"  text      {difference.text!r}",
            f"  {oracle}  {difference.expected!r}",
            f"  folder    {difference.found!r}",
            verdict.advice,
            failed,
        ]
    else:
        lines += [
            f"No difference in {verdict.n_tokens:,} tokens from {' and '.join(verdict.readers)}.",
            passed,
        ]
    print("\n".join(printable(line) for line in lines if line))
    return DIFFERENT if difference else 0
