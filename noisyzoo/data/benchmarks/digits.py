from pathlib import Path

import torch

from noisyzoo.data.benchmarks.base import Benchmark, register_benchmark
from noisyzoo.data.photos import Photos


@register_benchmark("digits")
class Digits(Benchmark):
    """scikit-learn's 1,797 handwritten digits, as grey RGB images. Every fourth is a test image."""

    title = "UCI handwritten digits"
    num_classes = 10
    class_names = tuple("0123456789")
    size = 8

    def download(self, root: Path) -> Path:
        return root

    def read(self, folder: Path, train: bool) -> Photos:
        from sklearn.datasets import load_digits

        digits = load_digits()
        grey = (torch.from_numpy(digits.images) * 255 / 16).round().to(torch.uint8)
        rows = torch.arange(len(grey))
        photos = Photos.of(self.class_names, grey[..., None].repeat(1, 1, 1, 3), digits.target)
        return photos.arranged(rows[rows % 4 > 0], test=rows[::4])
