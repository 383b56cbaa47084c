import re
from collections.abc import Sequence
from pathlib import Path

from noisyzoo.core.errors import NoisyzooError
from noisyzoo.data.benchmarks.base import Benchmark, read_lines, register_benchmark
from noisyzoo.data.photos import Photos
from noisyzoo.data.walk import image_names


@register_benchmark("tiny_imagenet")
class TinyImageNet(Benchmark):
    """Classes are the sorted WordNet ids. The validation set is the test set, since the official one has no labels."""

    title = "Tiny ImageNet"
    num_classes = 200
    size = 64
    folders = ("tiny-imagenet-200", "tiny_imagenet", "tiny-imagenet")
    archive = ("http://cs231n.stanford.edu/tiny-imagenet-200.zip", "90528d7ca1a48142e341f4ef8d21d0de")

    def is_official(self, folder: Path) -> bool:
        return (folder / "wnids.txt").is_file() and any((folder / "val" / "images").glob("*"))

    def official_positions(self, class_names: Sequence[str]) -> list[int] | None:
        ids = sorted(class_names, key=str.lower)
        return [*map(ids.index, class_names)] if all(re.fullmatch(r"[nN]\d+", name) for name in ids) else None

    def read(self, folder: Path, train: bool) -> Photos:
        ids = tuple(sorted(read_lines(folder / "wnids.txt")))
        label_of = {wnid: label for label, wnid in enumerate(ids)}
        names = [name for wnid in ids if train for name in image_names(folder / "train" / wnid, folder)]
        annotations = folder / "val" / "val_annotations.txt"
        rows = [line.split() for line in read_lines(annotations)]
        if bad := [row for row in rows if len(row) < 2 or row[1] not in label_of]:
            raise NoisyzooError(f"{annotations} has a line without a known class: {' '.join(bad[0])!r}.")
        training = [(name, label_of[name.split("/")[1]]) for name in names]
        return self.from_files(folder, ids, training, [(f"val/images/{row[0]}", label_of[row[1]]) for row in rows])
