"""Delimited text as a grid.

Arrow parses the text one block at a time. A large file's blocks wait on disk, so that memory holds
only the column that is asked for. Arrow's own conversions to and from NumPy import pandas, which takes longer
than most reads; `_as_numpy` and `_as_arrow` do not.
"""

from __future__ import annotations

import io
import itertools
import pickle
import re
import tempfile
import threading
import weakref
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from typing import IO, Any, NamedTuple, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from lcpa.base.columns import MISSING_MARKS, Cells, cell_text
from lcpa.front.tables.dialect import Dialect, find_delimiter, usual_width
from lcpa.front.tables.grid import HEAD_ROWS, RowMask, narrowed

BLOCK_CHARACTERS = 1 << 22
BLOCK_PER_COLUMN = 4000  # a wide table has longer blocks, since each column of a block has a fixed cost
MAX_QUOTED_LINES = 100_000  # a quoted text that runs on for longer has lost its closing quote
IN_MEMORY_BYTES = 1 << 26
_HEAD_CHARACTERS = 30_000  # a wide table's head has fewer rows
_ASCII_PADDING = " \t\n\x1a\0"
_PADDING = _ASCII_PADDING + "\xa0\ufeff"
_QUOTE_ADVICE = 'Close the quote, or give --no-quotes if the file uses " as plain text'


class Chunk(NamedTuple):
    """One block of one column. Row i holds `texts[codes[i]]`, or `texts[i]` if there are no codes."""

    texts: pa.StringArray
    codes: np.ndarray | None = None

    def by_row(self, by_text: np.ndarray) -> np.ndarray:
        """Turn a value for each text into a value for each row."""
        return by_text if self.codes is None else by_text.take(self.codes)

    def select(self, rows: RowMask) -> Chunk:
        """Some rows, without the texts that they do not hold."""
        if self.codes is None:
            return Chunk(_kept(self.texts, rows))
        held = np.bincount(codes := self.codes[rows], minlength=len(self.texts)) > 0
        return Chunk(_kept(self.texts, held), (held.cumsum() - 1).astype(codes.dtype).take(codes))


class _Store:
    """Keeps chunks in memory, and past `IN_MEMORY_BYTES` in a temporary file that has no name."""

    def __init__(self) -> None:
        self._bytes, self._lock = 0, threading.Lock()

    @cached_property
    def _file(self) -> IO[bytes]:
        file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file

    def put(self, chunks: list[Chunk], size: int) -> list[Chunk | int]:
        """For each chunk, what `get` needs."""
        self._bytes += size
        if self._bytes <= IN_MEMORY_BYTES:
            return list(chunks)
        places: list[Chunk | int] = []
        try:
            for chunk in chunks:
                places.append(self._file.tell())
                pickle.dump(chunk, self._file, protocol=5)
            self._file.flush()
        except OSError as error:
            cause = f"cannot keep the table's text there ({error.strerror}); TMPDIR names another folder"
            raise OSError(error.errno, cause, tempfile.gettempdir()) from None
        return places

    def get(self, place: Chunk | int | str) -> Chunk:
        """What was put, or a chunk of one row for a text."""
        if not isinstance(place, int):
            return Chunk(_as_arrow([place])) if isinstance(place, str) else place
        with self._lock:
            self._file.seek(place)
            return Chunk(*pickle.load(self._file))


class TextGrid:
    """A delimited text file. `quotes` and `delimiter` are worked out if None."""

    def __init__(
        self, file: TextIO, delimiter: str | None, quotes: bool | None, expect: Sequence[str]
    ) -> None:
        if delimiter is not None and (len(delimiter.encode()) != 1 or delimiter in '"\r\n'):
            raise ValueError(f"the delimiter must be one ASCII character, tab or space, not {delimiter!r}")
        text = "".join(itertools.islice(file, 30))
        text += "".join(itertools.islice(file, min(HEAD_ROWS - 30, 30 * _HEAD_CHARACTERS // (len(text) + 1))))
        self.delimiter = delimiter or find_delimiter(text, quotes is not False, expect)
        self._dialect, self._doubt_quotes = Dialect(self.delimiter, quotes is not False), quotes is None
        sample, tidy = self._dialect.split(text), cache(_cell_text)
        self.n_columns = usual_width(sample)[0]
        # In a single column, an empty line is a blank cell.
        self.head = [list(map(tidy, row or [""])) for row in sample if row or self.n_columns == 1]
        # A column whose texts repeat is coded as it is parsed, so that each text is stored and read once.
        columns = zip(*(row for row in sample if len(row) == self.n_columns), strict=True)
        self._coded = [len(set(cells)) <= len(cells) / 2 for cells in columns] or [False] * self.n_columns

        self.ragged: dict[int, list[str]] = {}
        self.n_rows = 0
        self._blocks: list[
            tuple[slice, Sequence[Chunk | int | str]]
        ] = []  # its rows, and a stored chunk for each column
        self._store = _Store()
        if sample and len(sample[0]) == self.n_columns and not any("\n" in cell for cell in sample[0]):
            # The first row is usually the header. As a block of its own it need not be cut from each column.
            self._blocks.append((slice(0, 1), sample[0]))
            self.n_rows, text = 1, text.partition("\n")[2]
        size = max(BLOCK_CHARACTERS, BLOCK_PER_COLUMN * self.n_columns)
        while text := "".join([text, file.read(size), file.readline()]):
            self._add_block(text, file)
            text = ""
        del self.head[self.n_rows :]

    def _add_block(self, text: str, file: TextIO) -> None:
        block, ragged, closed = self._parse(text)
        while not closed:
            more = _through_closing_quote(file)
            if not more:
                start = text.rfind("\n", 0, _last_opening_quote(text, self.delimiter)) + 1
                line = text[start : start + 60].partition("\n")[0]
                raise ValueError(f"the line {line!r} has an unmatched quote. {_QUOTE_ADVICE}")
            block, ragged, closed = self._parse(text := text + more)
        chunks = [_as_chunk(column) for column in block.columns]
        if ragged:
            chunks = [_with_ragged(chunk, position, ragged) for position, chunk in enumerate(chunks)]
        if self._doubt_quotes and '"' in text:
            if "\\" in text and (
                escape := re.search(rf'\\"[^"\n{re.escape(self.delimiter)}].{{0,20}}', text)
            ):
                raise ValueError(
                    f'it has {escape[0]}, but a quote within a quoted text is written "". Correct that, or '
                    "give --quotes to read it as it is"
                )
            spaced = 2 * text.count(", ", 0, 10_000) > text.count(",", 0, 10_000)
            for position, chunk in enumerate(chunks):
                self._check_no_rows_within(chunk.texts, position, spaced)
        self.ragged |= {self.n_rows + index: list(map(_cell_text, row)) for index, row in ragged.items()}
        span = slice(self.n_rows, self.n_rows + len(block) + len(ragged))
        self._blocks.append((span, self._store.put(chunks, block.get_total_buffer_size())))
        self.n_rows = span.stop

    def _parse(self, text: str) -> tuple[pa.Table, dict[int, list[str]], bool]:
        """The rows of the usual width, the others by position, and whether the text ends outside quotes."""
        ragged = {}

        def set_aside(row: Any) -> str:
            ragged[row.number - 1] = next(filter(None, self._dialect.split(row.text)), [""])
            return "skip"

        # An empty row is added at the end. It comes out as such only if no quote is open.
        end = ("" if text.endswith("\n") else "\n") + self.delimiter * (self.n_columns - 1) + "\n"
        data = (self._dialect.tidy(text) + end).encode()
        names = list(map(str, range(self.n_columns)))
        kinds = [pa.dictionary(pa.int32(), pa.string()) if coded else pa.string() for coded in self._coded]
        block = pyarrow.csv.read_csv(
            pa.py_buffer(data),
            pyarrow.csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
            pyarrow.csv.ParseOptions(
                delimiter=self.delimiter,
                quote_char='"' if self._dialect.quotes else False,
                newlines_in_values=True,
                ignore_empty_lines=self.n_columns > 1,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict(zip(names, kinds, strict=True)), check_utf8=False),
        )
        closed = len(block) + len(ragged) - 1 not in ragged and block[-1][-1].as_py() == ""
        return block.slice(0, max(len(block) - 1, 0)), ragged, closed

    def _check_no_rows_within(self, texts: pa.StringArray, position: int, spaced: bool) -> None:
        """Two stray quotes, such as ditto marks, make one cell of all the rows between them."""
        if b"\n" not in bytes(texts.buffers()[2] or b""):
            return
        # A comma before a space belongs to prose, unless the file separates its fields so.
        mark = re.compile(re.escape(self.delimiter) + ("" if spaced or self.delimiter != "," else "(?! )"))
        for cell in texts.filter(pc.match_substring(texts, "\n")).to_pylist():
            first, *middle, last = (len(mark.findall(line)) for line in re.split("\n+", cell))
            whole = self.n_columns - 1
            if first + last >= whole and first >= whole - position and min(middle, default=whole) >= whole:
                raise ValueError(
                    f"a quoted text runs over {len(middle) + 2} lines that look like rows, from "
                    f"{cell[:60]!r}. {_QUOTE_ADVICE}. If it is one cell, give --quotes"
                )

    def _chunks(self, position: int, rows: RowMask) -> Iterator[tuple[slice, Chunk]]:
        """The blocks of a column that hold some of `rows`, each with its range of rows."""
        return ((span, self._store.get(kept[position])) for span, kept in self._blocks if rows[span].any())

    def _selected(self, position: int, rows: RowMask) -> Iterator[Chunk]:
        for span, chunk in self._chunks(position, rows):
            yield chunk if rows[span].all() else chunk.select(rows[span])

    def row(self, index: int) -> Iterator[str]:
        if index in self.ragged:
            return iter(self.ragged[index])
        span, kept = next(block for block in self._blocks if index < block[0].stop)
        at = index - span.start
        chunks = map(self._store.get, kept)
        return (_cell_text(texts[at if codes is None else int(codes[at])].as_py()) for texts, codes in chunks)

    def holding(self, position: int, rows: RowMask, text: str) -> RowMask:
        found, wanted = np.zeros_like(rows), _as_arrow([text])[0]
        for span, chunk in self._chunks(position, rows):
            found[span] = chunk.by_row(_as_numpy(pc.equal(pc.utf8_trim(chunk.texts, _PADDING), wanted)))
        return found & rows

    def cells(self, position: int, rows: RowMask) -> Cells:
        chunks = list(self._selected(position, rows))
        if len(chunks) == 1 and chunks[0].codes is not None and not self.ragged:
            return Cells(chunks[0].codes, _cell_texts(chunks[0].texts))
        # Each chunk's texts are coded against one dictionary for the whole column.
        coded = pa.chunked_array([chunk.texts for chunk in chunks]).dictionary_encode().chunks
        texts = coded[-1].dictionary
        kind = np.uint8 if len(texts) <= 256 else np.int32
        codes = [
            chunk.by_row(_as_numpy(own.indices).astype(kind))
            for chunk, own in zip(chunks, coded, strict=True)
        ]
        return Cells(np.concatenate(codes), _cell_texts(texts))

    def numbers(self, position: int, rows: RowMask, decimal: str) -> np.ndarray | None:
        parts = []
        for chunk in self._selected(position, rows):
            values = _plain_numbers(chunk.texts, decimal)
            if values is None:
                return None
            parts.append(chunk.by_row(narrowed(values)))
        return np.concatenate(parts) if len(parts) > 1 else parts[0]


def _through_closing_quote(file: TextIO) -> str:
    """The lines up to the next that has an odd number of quotes, or "" if there is none."""
    lines = io.StringIO()
    for line in itertools.islice(file, MAX_QUOTED_LINES):
        lines.write(line)
        if line.count('"') % 2:
            return lines.getvalue()
    return ""


def _last_opening_quote(text: str, delimiter: str) -> int:
    quoted = rf'(?<![^\n{re.escape(delimiter)}])"(?:[^"]|"")*+(?:"|\Z)'
    return max((match.start() for match in re.finditer(quoted, text)), default=0)


def _kept(texts: pa.StringArray, keep: RowMask) -> pa.StringArray:
    first = int(keep.argmax())
    return texts.slice(first) if keep[first:].all() else texts.take(_as_arrow(np.flatnonzero(keep)))


def _as_chunk(column: pa.ChunkedArray) -> Chunk:
    array = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if not pa.types.is_dictionary(array.type):
        return Chunk(array)
    codes = _as_numpy(array.indices)
    held = int(codes.max(initial=-1)) + 1  # the empty row that was added at the end may have left a last text
    return Chunk(array.dictionary.slice(0, held), codes.astype(np.min_scalar_type(held)))


def _with_ragged(chunk: Chunk, position: int, ragged: dict[int, list[str]]) -> Chunk:
    """The chunk with the ragged rows' cells put back in their places."""
    cells = [row[position] if position < len(row) else "" for row in ragged.values()]
    added = np.arange(len(ragged))
    places = np.fromiter(ragged, np.intp) - added
    codes = np.insert(
        chunk.by_row(np.arange(len(chunk.texts), dtype=np.int32)), places, len(chunk.texts) + added
    )
    return Chunk(pa.concat_arrays([chunk.texts, _as_arrow(cells)]), codes)


def _cell_text(text: str) -> str:
    if text.isascii() and text[:1].isalnum() and text[-1].isalnum():
        return text
    if text.startswith(' "') and text.rstrip().endswith('"'):  # Arrow sees no quotes after a space: 1, "a"
        text = text.strip()[1:-1]
    return cell_text(text.strip(_PADDING))


def _cell_texts(texts: pa.StringArray) -> list[str]:
    data = bytes(texts.buffers()[2] or b"")
    if len(texts) > 100 and data.isascii() and b' "' not in data:
        return list(pc.ascii_trim(texts, _ASCII_PADDING).to_pylist())
    return list(map(_cell_text, texts.to_pylist()))


def _plain_numbers(texts: pa.StringArray, decimal: str) -> np.ndarray | None:
    """Each text's value, with NaN for a blank. None unless they are all plain numbers or blanks."""
    if decimal != "." and pc.any(pc.match_substring(texts, ".")).as_py():
        return None
    if decimal == ",":
        texts = pc.replace_substring(texts, ",", ".")
    try:
        if len(texts) > 1000:
            texts[:200].cast(pa.float64())  # Arrow is slow to fail on a long array
        return _as_numpy(texts.cast(pa.float64()))
    except pa.ArrowInvalid:
        texts = pc.ascii_trim_whitespace(texts)
    blank = pc.is_in(pc.ascii_lower(texts), value_set=_MISSING)
    values = np.full(len(texts), np.nan)
    try:
        values[~_as_numpy(blank)] = _as_numpy(texts.filter(pc.invert(blank)).cast(pa.float64()))
    except pa.ArrowInvalid:
        return None
    return values


def _as_numpy(array: pa.Array) -> np.ndarray:
    if array.type == pa.bool_():
        return _as_numpy(array.cast(pa.uint8())).view(bool)
    return np.asarray(array.to_tensor())


def _as_arrow(values: np.ndarray | list[str]) -> pa.Array:
    if isinstance(values, np.ndarray):
        return pa.Array.from_buffers(
            pa.from_numpy_dtype(values.dtype), len(values), [None, pa.py_buffer(values)]
        )
    encoded = [text.encode() for text in values]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    return pa.StringArray.from_buffers(len(values), pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded)))


_MISSING = _as_arrow(sorted(MISSING_MARKS))
