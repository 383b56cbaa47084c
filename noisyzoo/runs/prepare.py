"""From a benchmark as distributed to the noisy training set that settings describe."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from noisyzoo.data.benchmarks import BENCHMARKS, data_roots, load_benchmark
from noisyzoo.data.benchmarks.cifar import Cifar
from noisyzoo.data.dataset import ImageData, Split, capped_sample, stratified_sample
from noisyzoo.data.noise import benchmark_matrix, draw_labels, instance_labels
from noisyzoo.errors import NoisyzooError
from noisyzoo.files import cache_folder, read_json, write_json
from noisyzoo.noise_spec import Noise
from noisyzoo.runtime.processes import from_leader, one_process_first
from noisyzoo.settings import Settings
from noisyzoo.training.trainer import Trainer

NOISE_MATRIX = "noise_matrix.json"


def prepare_benchmark(
    settings: Settings, root: Path | None, device: torch.device, run: Path | None = None
) -> tuple[ImageData, np.ndarray | None]:
    """The data, and the matrix that its labels were drawn from. A `run` that is resumed supplies its own matrix."""
    benchmark, noise = BENCHMARKS[settings.dataset](), Noise.parse(settings.noise)
    with one_process_first():
        data = load_benchmark(settings.dataset, root, size=settings.resize or settings.image_size)
        clean = given = data.train.labels
        if noise.kind == "human":
            assert isinstance(benchmark, Cifar)
            given = benchmark.human_labels(noise.variant, data_roots(root), clean)
    matrix = None
    if noise.kind == "instance":
        assert isinstance(data.train.images, Tensor)
        given = instance_labels(data.train.images, clean, len(data.class_names), noise.nominal_rate, settings.seed)
    elif noise.kind not in ("none", "human"):
        matrix = from_leader(lambda: _read_matrix(run / NOISE_MATRIX)) if run else None
        if matrix is None:
            confusion = _clean_confusion(data, settings, device) if noise.kind == "nearest" else None
            matrix = benchmark_matrix(noise, benchmark, data.class_names, confusion)
        given = draw_labels(clean, matrix, settings.seed)
    train = replace(data.train, labels=given, true_labels=clean if benchmark.real_noise_rate is None else None)
    return cut_down(replace(data, train=train), settings), matrix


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
    return replace(data, train=train, holdout=holdout)


def _hold_out(split: Split, share: float, seed: int) -> tuple[Split, Split]:
    kept = torch.zeros(len(split), dtype=torch.bool)
    kept[stratified_sample(split.labels, round(len(split) * (1 - share)), seed + 1)] = True
    return split.take(kept.nonzero()[:, 0]), split.take((~kept).nonzero()[:, 0])


def _read_matrix(path: Path) -> np.ndarray | None:
    return np.array(read_json(path)) if path.is_file() else None


def _clean_confusion(data: ImageData, settings: Settings, device: torch.device) -> np.ndarray:
    """Of a small network, on clean training images that it did not see. Cached, so that all methods share it."""
    cached = cache_folder() / f"confusion-{data.train.fingerprint()[:16]}-{settings.seed}.json"
    if (known := from_leader(lambda: _read_matrix(cached))) is not None:
        return known
    seen, unseen = _hold_out(data.train, 0.5, settings.seed)
    brief = Settings(epochs=8, schedule="cosine", lr_warmup=0.1, image_size=settings.image_size, seed=settings.seed)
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
