"""A block's columns as Arrow holds them: where they wait, and how they become text or numbers.

Arrow's own conversions to and from NumPy import pandas, which takes longer than most reads. `as_numpy` and
`as_arrow` do not.
"""

from __future__ import annotations

import pickle
import tempfile
import threading
import weakref
from functools import cached_property
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from lcpa.base.columns import MISSING_MARKS, cell_text
from lcpa.front.tables.grid import RowMask

IN_MEMORY_BYTES = 1 << 26
_ASCII_PADDING = " \t\n\x1a\0"
PADDING = _ASCII_PADDING + "\xa0\ufeff"


class TextChunk(NamedTuple):
    """One block of one column. Row i holds `texts[codes[i]]`, or `texts[i]` if there are no codes."""

    texts: pa.StringArray
    codes: np.ndarray | None = None

    def by_row(self, by_text: np.ndarray) -> np.ndarray:
        """Turn a value for each text into a value for each row."""
        return by_text if self.codes is None else by_text.take(self.codes)

    def select(self, rows: RowMask) -> TextChunk:
        """Some rows, without the texts that they do not hold."""
        if self.codes is None:
            return TextChunk(_kept(self.texts, rows))
        held = np.bincount(codes := self.codes[rows], minlength=len(self.texts)) > 0
        return TextChunk(_kept(self.texts, held), (held.cumsum() - 1).astype(codes.dtype).take(codes))


class Store:
    """Keeps chunks in memory, and past `IN_MEMORY_BYTES` in a temporary file that has no name."""

    def __init__(self) -> None:
        self._bytes, self._lock = 0, threading.Lock()

    @cached_property
    def _file(self) -> IO[bytes]:
        file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file

    def put(self, chunks: list[TextChunk], size: int) -> list[TextChunk | int]:
        """For each chunk, what `get` needs."""
        self._bytes += size
        if self._bytes <= IN_MEMORY_BYTES:
            return list(chunks)
        places: list[TextChunk | int] = []
        try:
            for chunk in chunks:
                places.append(self._file.tell())
                pickle.dump(chunk, self._file, protocol=5)
            self._file.flush()
        except OSError as error:
            cause = f"cannot keep the table's text there ({error.strerror}); TMPDIR names another folder"
            raise OSError(error.errno, cause, tempfile.gettempdir()) from None
        return places

    def get(self, place: TextChunk | int | str) -> TextChunk:
        """What was put, or a chunk of one row for a text."""
        if not isinstance(place, int):
            return TextChunk(as_arrow([place])) if isinstance(place, str) else place
        with self._lock:
            self._file.seek(place)
            return TextChunk(*pickle.load(self._file))


def _kept(texts: pa.StringArray, keep: RowMask) -> pa.StringArray:
    first = int(keep.argmax())
    return texts.slice(first) if keep[first:].all() else texts.take(as_arrow(np.flatnonzero(keep)))


def as_chunk(column: pa.ChunkedArray) -> TextChunk:
    array = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if not pa.types.is_dictionary(array.type):
        return TextChunk(array)
    codes = as_numpy(array.indices)
    held = int(codes.max(initial=-1)) + 1  # the empty row that was added at the end may have left a last text
    return TextChunk(array.dictionary.slice(0, held), codes.astype(np.min_scalar_type(held)))


def with_ragged(chunk: TextChunk, position: int, ragged: dict[int, list[str]]) -> TextChunk:
    """The chunk with the ragged rows' cells put back in their places."""
    cells = [row[position] if position < len(row) else "" for row in ragged.values()]
    added = np.arange(len(ragged))
    places = np.fromiter(ragged, np.intp) - added
    codes = np.insert(
        chunk.by_row(np.arange(len(chunk.texts), dtype=np.int32)), places, len(chunk.texts) + added
    )
    return TextChunk(pa.concat_arrays([chunk.texts, as_arrow(cells)]), codes)


def tidy_text(text: str) -> str:
    if text.isascii() and text[:1].isalnum() and text[-1].isalnum():
        return text
    if text.startswith(' "') and text.rstrip().endswith('"'):  # Arrow sees no quotes after a space: 1, "a"
        text = text.strip()[1:-1]
    return cell_text(text.strip(PADDING))


def cell_texts(texts: pa.StringArray) -> list[str]:
    data = bytes(texts.buffers()[2] or b"")
    if len(texts) > 100 and data.isascii() and b' "' not in data:
        return list(pc.ascii_trim(texts, _ASCII_PADDING).to_pylist())
    return list(map(tidy_text, texts.to_pylist()))


def plain_numbers(texts: pa.StringArray, decimal: str) -> np.ndarray | None:
    """Each text's value, with NaN for a blank. None unless they are all plain numbers or blanks."""
    if decimal != "." and pc.any(pc.match_substring(texts, ".")).as_py():
        return None
    if decimal == ",":
        texts = pc.replace_substring(texts, ",", ".")
    if (values := _cast(texts)) is not None:
        return values
    # Most blanks are empty cells, which are quicker to find than the other marks.
    filled = pc.binary_length(texts).cast(pa.bool_())
    if (values := _cast(texts.filter(filled))) is None:
        texts = pc.ascii_trim_whitespace(texts)
        filled = pc.invert(pc.is_in(pc.ascii_lower(texts), value_set=_MISSING))
        if (values := _cast(texts.filter(filled))) is None:
            return None
    spread = np.full(len(texts), np.nan)
    spread[as_numpy(filled)] = values
    return spread


def _cast(texts: pa.StringArray) -> np.ndarray | None:
    try:
        if len(texts) > 1000:
            texts[:200].cast(pa.float64())  # Arrow is slow to fail on a long array
        return as_numpy(texts.cast(pa.float64()))
    except pa.ArrowInvalid:
        return None


def as_numpy(array: pa.Array) -> np.ndarray:
    if array.type == pa.bool_():
        return as_numpy(array.cast(pa.uint8())).view(bool)
    return np.from_dlpack(array)


def as_arrow(values: np.ndarray | list[str]) -> pa.Array:
    if isinstance(values, np.ndarray):
        return pa.Array.from_buffers(
            pa.from_numpy_dtype(values.dtype), len(values), [None, pa.py_buffer(values)]
        )
    encoded = [text.encode() for text in values]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    return pa.StringArray.from_buffers(len(values), pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded)))


_MISSING = as_arrow(sorted(MISSING_MARKS))
