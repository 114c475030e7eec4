"""Reading a column of a batch and adding columns to it, for each type of batch that `datasets` and Ray pass.

Ray, `with_transform` and a user's own code keep only what a function returns, so the result must hold the
batch's columns. `map` adds them by itself, less its `remove_columns`, so the result must not bring those
back. Only the batch's type decides how both are served: see `with_columns`.
"""

import sys
from collections.abc import Iterable, Mapping, MutableMapping
from typing import TYPE_CHECKING, Any, TypeAlias, TypeGuard

from hf_tiktoken._support.extras import require
from hf_tiktoken.corpus.columns import NotTextRow, Texts, as_strings

if TYPE_CHECKING:
    import pandas
    import pyarrow

# A user's column can be a list, an array or a tensor of anything, and callers index it without a check.
Column: TypeAlias = Any
Batch: TypeAlias = "Mapping[str, Column] | pyarrow.Table | pyarrow.RecordBatch | pandas.DataFrame"
EncodedBatch: TypeAlias = "dict[str, Column] | pyarrow.Table | pandas.DataFrame"


def column_names(batch: Batch) -> list[str]:
    """Raises TypeError if `batch` is no batch."""
    if not any((isinstance(batch, Mapping), _is_table(batch), _is_frame(batch))):
        raise TypeError(
            f"A batch is an Arrow table, a DataFrame or a dict of columns, not {type(batch).__name__}."
        )
    return batch.column_names if _is_table(batch) else list(batch)


def column_of(batch: Batch, name: str) -> Column:
    """One column, as an Arrow array wherever the batch has it as one. Raises ValueError if there is none."""
    if name not in (names := column_names(batch)):
        raise ValueError(f"The batch has no column {name!r}. Pass one of {names} as column.")
    # The batch of `Dataset.map` lists the columns that nobody has read or set, and so cannot have edited.
    # Its table has one row without batched=True too, and only reading the column shows that mistake.
    table: pyarrow.Table = getattr(batch, "pa_table", ())
    return (table if name in getattr(batch, "keys_to_format", ()) and len(table) > 1 else batch)[name]


def texts_of(batch: Batch, name: str) -> Texts:
    """As `column_of`, and raises ValueError for a row that is not text."""
    values = column_of(batch, name)
    if isinstance(values, str):
        raise TypeError("BatchEncoder takes batches. Pass batched=True to map.")
    try:
        if hasattr(values, "null_count"):
            return as_strings(values)
        texts = values.tolist() if hasattr(values, "tolist") else list(values)
        if set(map(type, texts)) - {str}:
            for row, text in enumerate(texts):
                if not isinstance(text, str):
                    raise NotTextRow(row, text)
        return texts
    except NotTextRow as error:
        raise ValueError(
            f"Row {error.row} of a batch has {error.value!r:.60} in the column {name!r}, which is not text. "
            "Filter such rows out first."
        ) from None


def with_columns(batch: Batch, new: dict[str, "pyarrow.Array"], *, same_rows: bool = True) -> EncodedBatch:
    """The result for a batch. Unless `new` has the `same_rows`, the batch's own columns are left out."""
    pa = require("pyarrow", "arrow")
    if _is_frame(batch):
        frame = pa.table(new).to_pandas()
        return batch.assign(**frame.set_axis(batch.index)) if same_rows else frame
    if not isinstance(batch, Mapping):
        own = dict(zip(batch.column_names, batch.columns, strict=True)) if same_rows else {}
        return pa.table(own | new)
    is_from_map, replaces = hasattr(batch, "pa_table"), any(name in batch for name in new)
    if is_from_map and not same_rows:
        return pa.table(new)  # `map` would add the batch's columns to a dict
    if same_rows and (is_from_map or any(map(_is_formatted, batch.values()))):
        if replaces:
            return _ColumnsOnDemand(new, {})
        return _ColumnsForMap(new, {} if is_from_map else batch, batch)

    lists = {name: column.to_pylist() for name, column in new.items()}
    if not same_rows:
        return lists
    if replaces or not isinstance(batch, dict):
        return {**batch, **lists}  # `remove_columns` may name the old ids, and must not take the new ones
    # A streaming dataset applies `remove_columns` to the result only if that is the very dict that it passed.
    batch.update(lists)
    return batch


def _is_table(batch: Batch) -> TypeGuard["pyarrow.Table"]:
    pa = require("pyarrow", "arrow")
    return isinstance(batch, pa.Table | pa.RecordBatch)


def _is_frame(batch: Batch) -> TypeGuard["pandas.DataFrame"]:
    return isinstance(batch, getattr(sys.modules.get("pandas"), "DataFrame", ()))


def _is_formatted(column: Column) -> bool:
    """Whether this is a tensor or an array of fixed-width strings, as `Dataset.with_format` makes them."""
    dtype = getattr(column, "dtype", None)
    return dtype is not None and getattr(dtype, "kind", "U") == "U"


class _UnreadColumn(list[object]):
    """An Arrow array inside a list, since `map` accepts a list but no array. It hands this to pyarrow."""

    def __init__(self, array: "pyarrow.Array") -> None:
        # Code that read the items instead would fail on them, and never take them for ids.
        super().__init__([...] * len(array))
        self.array = array

    def __arrow_array__(self, type: "pyarrow.DataType | None" = None) -> "pyarrow.Array":
        return self.array


if TYPE_CHECKING:
    _DictByItems = dict[str, Column]
else:

    class _DictByItems(MutableMapping, dict):
        """A dict, as `json` demands, whose every method goes through `__getitem__` and `__setitem__`."""

        __setitem__, __delitem__, __len__ = dict.__setitem__, dict.__delitem__, dict.__len__
        __contains__, __ne__ = dict.__contains__, object.__ne__

        def __iter__(self):
            # Only where this is overridden do `dict(d)`, `{**d}` and `d.copy()` use `__getitem__`.
            return dict.__iter__(self)

        def __ior__(self, other):
            self.update(other)
            return self

        def __repr__(self):
            return repr(dict(self))

        def __reduce__(self):
            return dict, (dict(self),)


class _ColumnsOnDemand(_DictByItems):
    """A dict whose Arrow columns become plain lists when they are first read."""

    def __init__(self, new: Mapping[str, "pyarrow.Array"], own: Mapping[str, Column]) -> None:
        dict.__init__(self, {**own, **{name: _UnreadColumn(array) for name, array in new.items()}})

    def __getitem__(self, name: str) -> Column:
        column = dict.__getitem__(self, name)
        if isinstance(column, _UnreadColumn):
            dict.__setitem__(self, name, column := column.array.to_pylist())
        return column


class _ColumnsForMap(_ColumnsOnDemand):
    """Lets `Dataset.map` write the columns that nobody has read straight from Arrow.

    Making a Python int of each token would take four times as long as the rest of the job. `map` reads one of
    its own LazyDicts through `data`, and takes the `keys_to_format` from the dataset, so this class is
    registered as one. If `datasets` stopped doing that, it would read this as a dict, and only be slower.
    """

    def __init__(
        self, new: Mapping[str, "pyarrow.Array"], own: Mapping[str, Column], old_names: Iterable[str]
    ) -> None:
        super().__init__(new, own)
        self.keys_to_format, self._old_names = set(own), set(old_names)
        if lazy_dict := getattr(sys.modules.get("datasets.formatting.formatting"), "LazyDict", None):
            lazy_dict.register(_ColumnsForMap)

    @property
    def data(self) -> dict[str, Column]:
        return dict(dict.items(self))

    def __setitem__(self, name: str, column: Column) -> None:
        dict.__setitem__(self, name, column)
        if name in self._old_names:
            # `map` would drop this new value from a LazyDict if `remove_columns` names the old one.
            self.__class__ = _ColumnsOnDemand  # type: ignore[assignment]
