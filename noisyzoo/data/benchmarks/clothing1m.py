from pathlib import Path

from noisyzoo.core.errors import NoisyzooError
from noisyzoo.data.benchmarks.base import Benchmark, Labelled, read_lines, register_benchmark
from noisyzoo.data.photos import Photos


@register_benchmark("clothing1m")
class Clothing1M(Benchmark):
    """Trains on the noisy million alone, and tests on the clean test list."""

    title = "Clothing1M"
    num_classes = 14
    class_names = (
        *("T-Shirt", "Shirt", "Knitwear", "Chiffon", "Sweater", "Hoodie", "Windbreaker"),
        *("Jacket", "Downcoat", "Suit", "Shawl", "Dress", "Vest", "Underwear"),
    )
    size = 256
    folders = ("clothing1m", "clothing1M", "Clothing1M")
    streamed = True
    real_noise_rate = 0.4
    instructions = (
        "Request it from its authors as github.com/Cysu/noisy_label describes. "
        "Unpack the image archives to images/0 to images/9, and the annotations beside images/."
    )

    def is_official(self, folder: Path) -> bool:
        return (folder / "images").is_dir() and (folder.name in self.folders or self._annotations(folder) is not None)

    def read(self, folder: Path, train: bool) -> Photos:
        annotations = self._annotations(folder)
        if annotations is None:
            raise NoisyzooError(f"{folder} has images but no noisy_label_kv.txt. {self.instructions}")

        def split(keys_file: str, labels_file: str) -> Labelled:
            label_of = self._read_labels(annotations / labels_file)
            names = [_key(line) for line in read_lines(annotations / keys_file)]
            if unlabelled := [name for name in names if name not in label_of]:
                raise NoisyzooError(f"{labels_file} has no label for {unlabelled[0]}, which {keys_file} lists.")
            return [(name, label_of[name]) for name in names]

        names_file = annotations / "category_names_eng.txt"
        return self.from_files(
            folder,
            tuple(read_lines(names_file)) if names_file.is_file() else self.class_names,
            split("noisy_train_key_list.txt", "noisy_label_kv.txt") if train else [],
            split("clean_test_key_list.txt", "clean_label_kv.txt"),
        )

    def _annotations(self, folder: Path) -> Path | None:
        return next((at for at in (folder, folder / "annotations") if (at / "noisy_label_kv.txt").is_file()), None)

    def _read_labels(self, path: Path) -> dict[str, int]:
        label_of = {}
        for line in read_lines(path):
            *key, label = line.rsplit(maxsplit=1)
            if not (key and label.isdecimal() and int(label) < self.num_classes):
                raise NoisyzooError(f"{path} has a line that is not a path and a label from 0 to 13: {line!r}.")
            label_of[_key(key[0])] = int(label)
        return label_of


def _key(path: str) -> str:
    return "images/" + path.removeprefix("images/")
