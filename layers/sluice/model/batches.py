from collections.abc import Iterable
from itertools import islice
from typing import TypeVar

T = TypeVar("T")


def batches(values: Iterable[T], size: int) -> list[list[T]]:
    rest = iter(values)
    return list(iter(lambda: list(islice(rest, size)), []))
