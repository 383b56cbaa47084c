"""A substitute stands under a recipe's name without having learnt that recipe's data. Its config says so."""

from dataclasses import dataclass
from typing import Any

from noisyzoo.core.files import check_fields


class SubstituteWarning(UserWarning):
    pass


@dataclass(frozen=True)
class Substitute:
    recipe: str  # whose name it stands under
    dataset: str  # the benchmark whose classes it has
    notice: str  # what it is and is not, in whole sentences

    @classmethod
    def of(cls, config: dict[str, Any]) -> "Substitute | None":
        if (stored := config.get("substitute")) is None:
            return None
        check_fields(stored, dict.fromkeys(("recipe", "dataset", "notice"), str))
        return cls(stored["recipe"], stored["dataset"], stored["notice"])
