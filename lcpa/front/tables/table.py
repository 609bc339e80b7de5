"""A file's columns by name."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache, partial

import numpy as np

from lcpa.base import limits
from lcpa.base.columns import Cells, Column, as_cells, cell_text
from lcpa.front.tables.header import name_key

#: Loads a column: as text if given True, and otherwise as numbers where that loses nothing.
Loader = Callable[[bool], Column]

_CACHED_CELLS = 20_000_000  # past this, columns are loaded again when they are asked for again


class Table(Mapping[str, Column]):
    """A file's columns by name. A column is decoded, and can be found at fault, only when it is asked for.

    `notices` are on the whole file, and `column_notices` on the column of each name.
    """

    def __init__(
        self,
        loaders: Iterable[tuple[str, Loader]],
        n_rows: int,
        notices: Sequence[str] = (),
        column_notices: Mapping[str, str] | None = None,
    ) -> None:
        if n_rows == 0:
            raise ValueError("the table has no rows")
        self._loaders: dict[str, Loader] = {}
        self._file_notices, self._column_notices = list(notices), dict(column_notices or {})
        copies = defaultdict(list)
        for name, loader in loaders:
            copies[name].append(loader)
        for name, (first, *others) in copies.items():
            alike = all(_same_cells(as_cells(first(True)), as_cells(other(True))) for other in others)
            self._loaders[name] = first if alike else partial(_refuse, name)
            if others and alike:
                self._column_notices[name] = (
                    f"Column {name!r} is repeated with the same values, so it counts once."
                )
        self.shape = (n_rows, len(self._loaders))
        by_name = self._loaders
        self._load = lru_cache(_CACHED_CELLS // n_rows)(lambda name: by_name[name](False))

    @classmethod
    def of_columns(
        cls,
        columns: Mapping[str, Column],
        notices: Sequence[str] = (),
        column_notices: Mapping[str, str] | None = None,
    ) -> Table:
        """The table of a file that was read whole."""

        def load(name: str, as_text: bool) -> Column:
            return columns[name]

        n_rows = len(next(iter(columns.values()), ()))
        return cls(
            [(cell_text(name), partial(load, name)) for name in columns], n_rows, notices, column_notices
        )

    @property
    def notices(self) -> list[str]:
        """What was skipped, and how some columns were read."""
        return [*self._file_notices, *self._column_notices.values()]

    def keep_notices(self, wanted: Callable[[str], bool]) -> None:
        """Forget the notices on each column whose name is not `wanted`."""
        self._column_notices = {name: text for name, text in self._column_notices.items() if wanted(name)}

    def __getitem__(self, name: str) -> Column:
        return self._load(name)

    def __contains__(self, name: object) -> bool:
        return name in self._loaders

    def __iter__(self) -> Iterator[str]:
        return iter(self._loaders)

    def __len__(self) -> int:
        return len(self._loaders)

    def text(self, name: str) -> Cells:
        """A column as it is spelled in the file, so that a code such as 007 keeps its zeros."""
        return as_cells(self._loaders[name](True))

    def select(self, names: Iterable[str], rows: np.ndarray | slice = slice(None)) -> Table:
        """Some rows of some columns, which are still loaded only when they are asked for."""

        def loader(name: str) -> Loader:
            return lambda as_text: self._loaders[name](as_text)[rows]

        n_rows = len(range(self.shape[0])[rows] if isinstance(rows, slice) else rows)
        return Table([(name, loader(name)) for name in dict.fromkeys(names)], n_rows)

    def find(self, name: str, others: Iterable[str] = ()) -> str:
        """The column of this name, or the only one like it but for case and spacing.

        `others` are wanted too, so a message does not suggest them in its place.
        """
        if name in self:
            return name
        close = [other for other in self if name_key(other) == name_key(cell_text(name))]
        if len(close) == 1:
            return close[0]
        if len(self) == 1 and len((only := next(iter(self))).split()) > 1:
            advice = f"its only column is {only!r}. If spaces separate the columns, use delimiter=' '"
        elif "column1" in self and "column2" in self:
            advice = f"its columns are column1 to {list(self)[-1]}"
            advice += "" if name.startswith("column") else ". If the first row holds names, use header=True"
        elif name.startswith("column") and name[6:].isdecimal():
            advice = f"it has {limits.listing(self)}. If that row is data, use header=False"
        elif all(part.strip() in self for part in name.split(",")):
            advice = "name each column by itself; in a command, separate names with spaces, not commas"
        else:
            taken = set(map(name_key, others))
            spare = [other for other in self if name_key(other) not in taken]
            advice = limits.suggestion(name, spare) if spare else f"it has only {limits.listing(self)}"
        raise ValueError(f"the table has no column {name!r}; {advice}")


def _refuse(name: str, as_text: bool) -> Column:
    raise ValueError(f"the table has more than one column named {name!r}; rename one, or leave them out")


def _same_cells(one: Cells, other: Cells) -> bool:
    return np.array_equal(*(np.array(cells.texts, dtype=object)[cells.codes] for cells in (one, other)))
