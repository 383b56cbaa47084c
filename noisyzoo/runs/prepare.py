"""From a benchmark as distributed to the noisy training set that settings describe."""

import csv
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from noisyzoo.core.cells import as_cell
from noisyzoo.core.errors import NoisyzooError
from noisyzoo.core.files import atomic_path, cache_folder, read_json, reading, write_json
from noisyzoo.core.noise_spec import Noise
from noisyzoo.core.processes import from_leader, one_process_first
from noisyzoo.core.settings import Settings
from noisyzoo.data.benchmarks import BENCHMARKS, data_roots, load_benchmark
from noisyzoo.data.benchmarks.cifar import Cifar
from noisyzoo.data.dataset import ImageData, Split, capped_sample, stratified_sample
from noisyzoo.data.noise import benchmark_matrix, draw_labels, instance_labels, transition_matrix
from noisyzoo.data.noise_files import labels_in, matrix_in, read_noise_file
from noisyzoo.data.user.photos import UserData
from noisyzoo.training.trainer import Trainer

NOISE_MATRIX, NOISY_LABELS = "noise_matrix.json", "noisy_labels.csv"
SMALL_SIZE = 32
Source = Path | UserData | None  # where the benchmark is, or the user's own photos


def load_data(settings: Settings, source: Source) -> ImageData:
    size = settings.resize or settings.image_size
    if not isinstance(source, UserData):
        return load_benchmark(settings.dataset, source, size=size)
    data = source.image_data(size)
    return data if data.test else replace(data, test=data.holdout, holdout=None)


def prepare_benchmark(
    settings: Settings, source: Source, device: torch.device, run: Path | None = None
) -> tuple[ImageData, np.ndarray | None]:
    """The data that a run trains on, and the matrix that its labels were drawn from."""
    data, matrix = with_noise(settings, source, device, run)
    return cut_down(data, settings), matrix


def with_noise(
    settings: Settings, source: Source, device: torch.device, run: Path | None = None
) -> tuple[ImageData, np.ndarray | None]:
    """A `run` that is resumed supplies its own matrix. Under planted noise, the labels as they came are true."""
    noise, benchmark = (
        Noise.parse(settings.noise),
        BENCHMARKS[settings.dataset]() if settings.dataset in BENCHMARKS else None,
    )
    with one_process_first():
        data = load_data(settings, source)
        clean = given = data.train.labels
        if noise.kind == "human":
            assert isinstance(benchmark, Cifar) and not isinstance(source, UserData)
            given = benchmark.human_labels(noise.variant, data_roots(source), clean)
    matrix, classes = None, data.class_names
    if settings.noise_file:
        content = read_noise_file(path := Path(settings.noise_file))
        if (matrix := matrix_in(content, len(classes), path)) is None:
            given = labels_in(content, data.train, classes, path)
    elif noise.kind == "instance":
        given = instance_labels(_small_pixels(data.train), clean, len(classes), noise.nominal_rate, settings.seed)
    elif noise.kind not in ("none", "human"):
        matrix = from_leader(lambda: _read_matrix(run / NOISE_MATRIX, data)) if run else None
        if matrix is None:
            confusion = _clean_confusion(data, settings.seed, device) if noise.kind == "nearest" else None
            matrix = (
                benchmark_matrix(noise, benchmark, classes, confusion)
                if benchmark
                else transition_matrix(noise, classes, confusion)
            )
    if matrix is not None:
        given = draw_labels(clean, matrix, settings.seed)
    truth_is_known = benchmark.real_noise_rate is None if benchmark else noise.kind != "none"
    return replace(data, train=replace(data.train, labels=given, true_labels=clean if truth_is_known else None)), matrix


def write_noisy_labels(target: Path, data: ImageData) -> None:
    """In the order of the training set, and as `--noise` reads them."""
    with atomic_path(target) as partial, partial.open("w", encoding="utf-8", errors="replace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["path", "label", "class_number"])
        pairs = zip(data.train.names, data.train.labels.tolist(), strict=True)
        writer.writerows((as_cell(name), as_cell(data.class_names[label]), label) for name, label in pairs)


def cut_down(data: ImageData, settings: Settings) -> ImageData:
    """Apply `samples_per_class`, `subset` and `holdout`, all by the given labels."""
    train, holdout = data.train, data.holdout
    if settings.samples_per_class:
        train = train.take(capped_sample(train.labels, settings.samples_per_class, settings.seed))
    if settings.subset:
        if settings.subset > len(train):
            raise NoisyzooError(f"--subset {settings.subset} is more than the {len(train):,} training images.")
        train = train.take(stratified_sample(train.labels, settings.subset, settings.seed))
    if settings.holdout:
        train, holdout = _hold_out(train, settings.holdout, settings.seed)
    return replace(data, train=train, holdout=holdout, test=None if settings.trial else data.test)


def _hold_out(split: Split, share: float, seed: int) -> tuple[Split, Split]:
    kept = torch.zeros(len(split), dtype=torch.bool)
    kept[stratified_sample(split.labels, round(len(split) * (1 - share)), seed + 1)] = True
    return split.take(kept.nonzero()[:, 0]), split.take((~kept).nonzero()[:, 0])


def _read_matrix(path: Path, data: ImageData) -> np.ndarray | None:
    with reading(path):
        return np.array(read_json(path), float).reshape(2 * [len(data.class_names)]) if path.is_file() else None


def _small_pixels(split: Split) -> Tensor:
    return split.images if isinstance(split.images, Tensor) else replace(split.images, size=SMALL_SIZE).load()


def _clean_confusion(data: ImageData, seed: int, device: torch.device) -> np.ndarray:
    """Of a small network, on clean training images that it did not see. Cached, so that all methods share it."""
    train = replace(data.train, images=(pixels := _small_pixels(data.train)))
    cached = cache_folder() / f"confusion-{train.fingerprint()[:16]}-{seed}.json"
    if (known := from_leader(lambda: _read_matrix(cached, data))) is not None:
        return known
    seen, unseen = _hold_out(train, 0.5, seed)
    brief = Settings(epochs=8, schedule="cosine", lr_warmup=0.1, image_size=pixels.shape[1], seed=seed)
    trainer = Trainer(brief, ImageData(data.class_names, seen), device)
    for _ in trainer.train():
        pass
    predicted = torch.cat([logits.argmax(1).cpu() for logits in trainer.predict(unseen.images)])
    confusion = np.zeros((len(data.class_names),) * 2)
    np.add.at(confusion, (unseen.labels.numpy(), predicted.numpy()), 1)

    def store() -> None:
        cached.parent.mkdir(parents=True, exist_ok=True)
        write_json(cached, confusion.tolist())

    from_leader(store)
    return confusion
