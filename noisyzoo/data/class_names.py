"""Recognising a benchmark's classes under the names that its copies give them."""

import re
from collections.abc import Sequence

OTHER_NAMES = {"plane": "airplane", "aeroplane": "airplane", "car": "automobile", "auto": "automobile"}


def match_classes(names: Sequence[str], known: Sequence[str]) -> list[int] | None:
    """The position in `known` of each name, or None unless every name has one of its own."""
    for key in (str, plain_name, _essence):
        position = {key(name): index for index, name in enumerate(known)}
        found = [position[key(name)] for name in names if key(name) in position]
        if len(position) == len(known) and len({*found}) == len(names):
            return found
    return None


def plain_name(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def _essence(name: str) -> str:
    """`3_Cars` is an automobile."""
    word = re.sub(r"^\d+(?=\D)|s$", "", plain_name(name))
    return OTHER_NAMES.get(word, word)
