from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Preprocessing:
    """Squash to `resize` pixels a side, crop the centre `size`, and normalise."""

    size: int
    resize: int
    mean: tuple[float, ...]
    std: tuple[float, ...]
    interpolation: str = "bilinear"

    @classmethod
    def from_timm(cls, cfg: dict[str, Any]) -> "Preprocessing":
        size = cfg["input_size"][-1]
        return cls(size, int(size / cfg["crop_pct"]), tuple(cfg["mean"]), tuple(cfg["std"]), cfg["interpolation"])

    def to_timm(self) -> dict[str, Any]:
        exact = int(self.size / (self.size / self.resize)) == self.resize  # timm rounds the quotient down
        return {
            "input_size": [3, self.size, self.size],
            "crop_pct": self.size / (self.resize if exact else self.resize + 0.25),
            "crop_mode": "squash",
            "interpolation": self.interpolation,
            "mean": list(self.mean),
            "std": list(self.std),
        }
