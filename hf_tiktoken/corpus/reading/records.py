"""A record of a file, and what becomes of one that cannot be used."""

from collections.abc import Callable, Iterable
from typing import NamedTuple


class FileRecord(NamedTuple):
    """A JSON value, or a table's row as a dict, with where it starts in the file called `name`.

    `line` counts from 1, and is the row in Parquet and Arrow. `item` is the place in a JSON array, or 0.
    """

    value: object
    name: str
    line: int
    item: int = 0
    unit: str = "line"

    @property
    def place(self) -> str:
        """What a message about the record starts with, such as "a.jsonl, line 3"."""
        return f"{self.name}, {self.unit} {self.line}" + (f", item {self.item}" if self.item else "")


def chat_advice(fields: Iterable[str]) -> str:
    """The end of a message about a record with no text, if its fields are those of a chat."""
    return "" if {"messages", "conversations"}.isdisjoint(fields) else ". For chats, give --chat"


class BadRecords:
    """Is told of each record that cannot be used. It stops the run, or with `skip` names and counts them.

    Damage that hides where the next record starts, such as an unclosed quote, always stops the run.
    """

    def __init__(self, *, skip: bool = False, note: Callable[[str], None] = lambda message: None) -> None:
        self.count = 0
        self._skip, self._note = skip, note

    def add(self, error: ValueError) -> None:
        """Raise `error`, whose message names the record, unless bad records are skipped."""
        if not self._skip:
            raise error from None
        self.count += 1
        self._note(f"Left out {error}")

    def finish(self, n_good: int) -> None:
        """Sum up at the end of a run. If no record was good, the options are probably wrong."""
        if self.count and not n_good:
            raise ValueError("Every record is bad. Check --column, --format and --text-encoding.")
        if self.count:
            self._note(f"Left out {self.count:,} bad {'record' if self.count == 1 else 'records'}.")
