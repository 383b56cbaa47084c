"""What goes wrong on a GPU or on the way to one, as far as a CPU can show it."""

import itertools
import os

import pytest
import torch
from helpers import CPU, FROZEN, TINY, run_recipe, tiny_trainer, write_image
from PIL import Image

from noisyzoo.core.hardware import choose_device
from noisyzoo.data.batches import pixel_batches
from noisyzoo.data.images import StreamedImages
from noisyzoo.recipes import get_recipe
from noisyzoo.training.build import load_backbone


def test_decoded_pixels_need_no_shared_memory(tmp_path, monkeypatch):
    paths = [tmp_path / f"{seed}.png" for seed in range(150)]
    for seed, path in enumerate(paths):
        write_image(path, seed, 8)
    images, order = StreamedImages(paths, 8), torch.randperm(150)
    monkeypatch.setattr(torch.UntypedStorage, "_share_fd_cpu_", lambda _: os._exit(1))
    batches = [*pixel_batches(images, order.split(70), CPU, workers=2)]
    assert [*map(len, batches)] == [70, 70, 10]
    assert torch.equal(torch.cat(batches), images.decode(order.tolist()))


def test_one_large_batch_occupies_several_decoders(tmp_path):
    class NotingWho(list):
        def __getitem__(self, index):
            (tmp_path / str(os.getpid())).touch()
            return Image.new("RGB", (4, 4))

    next(pixel_batches(StreamedImages(NotingWho(range(334)), 4), [torch.arange(334)], CPU, workers=2))
    assert len({path.name for path in tmp_path.iterdir()} - {str(os.getpid())}) == 2


@pytest.mark.filterwarnings("ignore:.*features are random")
def test_a_backbone_that_overflows_half_precision_gives_its_full_precision_features():
    backbone = load_backbone(get_recipe("ce_digits", FROZEN), 10, choose_device())
    convolutions = [layer for layer in backbone.network.modules() if isinstance(layer, torch.nn.Conv2d)]
    convolutions[0].weight.mul_(1e6), convolutions[1].weight.mul_(1e-6)
    pixels = torch.randint(256, (4, 16, 16, 3), dtype=torch.uint8).to(backbone.device)
    backbone.precision = torch.float32
    expected = backbone.embed(pixels)
    backbone.precision = torch.float16
    assert expected.isfinite().all() and torch.equal(backbone.embed(pixels), expected)


@pytest.mark.parametrize("optimizer", ["sgd", "adamw"])
def test_moments_saved_in_another_layout_take_that_of_their_parameters(optimizer):
    first, resumed = (tiny_trainer("ce", optimizer=optimizer) for _ in range(2))
    next(first.train())
    saved = first.optimizer.state_dict()
    saved["state"] = {key: {k: v.contiguous() for k, v in each.items()} for key, each in saved["state"].items()}
    resumed.optimizer.load_state_dict(saved)
    kernels = [
        pair for pair in zip(first.optimizer.parameters, resumed.optimizer.parameters, strict=True) if pair[0].ndim == 4
    ]
    assert any(not kernel.is_contiguous() for kernel, _ in kernels)
    for before, kernel in kernels:
        for name, moment in resumed.optimizer.inner.state[kernel].items():
            assert torch.equal(moment, first.optimizer.inner.state[before][name])
            assert name == "step" or moment.stride() == kernel.stride()


@pytest.mark.parametrize("seconds_a_step, said", [(3, []), (21_600, ["about 5.5 days are left"])])
def test_a_cpu_run_of_days_says_so_at_its_second_step(seconds_a_step, said, tmp_path, monkeypatch, capsys):
    clock = itertools.count(0, seconds_a_step)
    monkeypatch.setattr("noisyzoo.runs.forecast.monotonic", lambda: next(clock))
    run_recipe(get_recipe("ce_digits", TINY), tmp_path)
    lines = capsys.readouterr().err
    assert all(text in lines for text in said) and lines.count("--protocol frozen") == len(said)
