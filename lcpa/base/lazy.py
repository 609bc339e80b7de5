"""A sequence whose items are built when they are asked for."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

Item = TypeVar("Item")


class LazySequence(Sequence[Item]):
    """`build` of each of `sources`. No item is kept."""

    def __init__(self, sources: Sequence[Any], build: Callable[[Any], Item]) -> None:
        self._sources, self._build = sources, build

    def __len__(self) -> int:
        return len(self._sources)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return LazySequence(self._sources[index], self._build)
        return self._build(self._sources[index])

    def __iter__(self) -> Iterator[Item]:
        return map(self._build, self._sources)

    def __repr__(self) -> str:
        return f"<sequence of {len(self):,}, built on demand>"
