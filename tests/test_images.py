import struct

import numpy as np
import pytest
import timm
import torch
from helpers import write_image
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from noisyzoo import NoisyzooError
from noisyzoo.data.augment import Augment
from noisyzoo.data.images import StreamedImages, open_image
from noisyzoo.models.preprocessing import Preprocessing


@given(size=st.integers(8, 60), margin=st.integers(0, 25))
def test_evaluation_pixels_are_those_of_timms_transform(size, margin):
    image = Image.fromarray(np.random.default_rng(size).integers(0, 256, (37, 51, 3), np.uint8))
    steps = Preprocessing(size, size + margin, (0.4, 0.5, 0.6), (0.2, 0.3, 0.25))
    assert Preprocessing.from_timm(steps.to_timm()) == steps
    ours = Augment(**vars(steps))(StreamedImages([image], steps.resize).decode([0]), "plain")
    theirs = timm.data.create_transform(**timm.data.resolve_data_config(pretrained_cfg=steps.to_timm()))(image)
    torch.testing.assert_close(ours[0], theirs)


@given(side=st.integers(8, 64), size=st.integers(65, 168), interpolation=st.sampled_from(["bilinear", "bicubic"]))
def test_images_in_memory_are_enlarged_as_pillow_enlarges_them(side, size, interpolation):
    pixels = np.random.default_rng(size).integers(0, 256, (side, side, 3), np.uint8)
    theirs = np.asarray(Image.fromarray(pixels).resize((size, size), Image.Resampling[interpolation.upper()]))
    ours = Augment(size, size, (0, 0, 0), (1, 1, 1), interpolation).resized(torch.from_numpy(pixels)[None])[0].numpy()
    assert np.abs(ours - theirs).max() <= 2 and (ours != theirs).mean() < 0.05  # exact halves may round either way


def test_the_weak_view_is_every_padded_crop_and_its_mirror():
    torch.manual_seed(0)
    pixels = torch.arange(1, 49, dtype=torch.uint8).view(1, 4, 4, 3)
    padded = np.pad(pixels[0].numpy(), ((1, 1), (1, 1), (0, 0)))
    crops = [padded[row : row + 4, column : column + 4] for row in range(3) for column in range(3)]
    views = Augment(4, 4, (0, 0, 0), (1 / 255,) * 3, padding=1, flip=True)(pixels.repeat(400, 1, 1, 1), "weak")
    seen = {view.permute(1, 2, 0).round().byte().numpy().tobytes() for view in views}
    assert seen == {each.tobytes() for crop in crops for each in (crop, crop[:, ::-1])}


def test_the_strong_view_differs_for_each_sample_and_stays_in_range():
    pixels = torch.randint(256, (1, 16, 16, 3), dtype=torch.uint8).repeat(50, 1, 1, 1)
    views = Augment(16, 16, (0, 0, 0), (1, 1, 1))(pixels, "strong")
    assert len(views.flatten(1).unique(dim=0)) > 45 and views.min() >= 0 and views.max() <= 1.0001


def test_images_become_upright_rgb(tmp_path):
    Image.new("RGBA", (2, 2)).save(tmp_path / "clear.png")
    Image.fromarray(np.full((2, 2), 32768, np.uint16)).save(tmp_path / "deep.png")
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("CMYK", (4, 2)).save(tmp_path / "turned.jpg", exif=exif)
    assert open_image(tmp_path / "clear.png").getpixel((0, 0)) == (255, 255, 255)
    assert open_image(tmp_path / "deep.png").getpixel((0, 0)) == (128, 128, 128)
    assert (open_image(tmp_path / "turned.jpg").size, open_image(tmp_path / "turned.jpg").mode) == ((2, 4), "RGB")


def test_reduced_decoding_is_close_to_the_full_one(tmp_path):
    write_image(tmp_path / "large.jpg", 0, (800, 600))
    assert open_image(tmp_path / "large.jpg", at_least=64).size == (100, 75)
    full, reduced = (StreamedImages([tmp_path / "large.jpg"], 64).decode([0], reduced=r).float() for r in (False, True))
    assert (full - reduced).abs().mean() == pytest.approx(0, abs=3)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_is_pillows_even_beside_a_mistyped_tag(orientation, tmp_path):
    def saved(name, *tags):
        table = b"".join(struct.pack("<HHI4s", *tag) for tag in [(274, 3, 1, bytes([orientation, 0, 0, 0])), *tags])
        exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 1 + len(tags)) + table + bytes(4)
        Image.fromarray(np.arange(72, dtype=np.uint8).reshape(4, 6, 3)).save(tmp_path / name, exif=exif)
        return tmp_path / name

    expected = ImageOps.exif_transpose(Image.open(saved("plain.png")))
    for image in (open_image(saved("odd.png", (282, 2, 3, b"72\0\0"))), open_image(open_image(tmp_path / "odd.png"))):
        np.testing.assert_array_equal(image, expected)


def test_a_photo_too_large_for_the_memory_is_named(tmp_path, monkeypatch):
    def exhausted(*_):
        raise MemoryError

    Image.new("RGB", (8, 8)).save(tmp_path / "huge.png")
    monkeypatch.setattr(Image.Image, "convert", exhausted)
    with pytest.raises(NoisyzooError, match=r"huge\.png is too large for the free memory"):
        open_image(tmp_path / "huge.png")
