from pathlib import Path

import torch

from noisyzoo.data.benchmarks.base import Benchmark, register_benchmark
from noisyzoo.data.dataset import ImageData, Split


@register_benchmark("digits")
class Digits(Benchmark):
    """scikit-learn's 1,797 handwritten digits, as grey RGB images. Every fourth is a test image."""

    title = "UCI handwritten digits"
    num_classes = 10
    class_names = tuple("0123456789")
    size = 8

    def is_official(self, folder: Path) -> bool:
        return True

    def read(self, folder: Path, size: int, train: bool) -> ImageData:
        from sklearn.datasets import load_digits

        digits = load_digits()
        grey = (torch.from_numpy(digits.images) * 255 / 16).round().to(torch.uint8)
        rows = torch.arange(len(grey))
        everything = Split(
            grey[..., None].repeat(1, 1, 1, 3), torch.from_numpy(digits.target).long(), [*map(str, rows.tolist())]
        )
        return ImageData(self.class_names, everything.take(rows[rows % 4 > 0]), everything.take(rows[::4]))
