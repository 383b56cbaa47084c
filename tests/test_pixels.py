"""Deep grey images, unusual formats, and sets with nothing to see."""

import csv
import hashlib
import io
import json

import numpy as np
import pillow_heif
import pytest
from PIL import Image

import noisyzoo
from noisyzoo import NoisyzooError
from noisyzoo.data.digests import image_digests
from noisyzoo.data.images import IMAGE_SUFFIXES, GreyScaled, StreamedImages, decoded_at, open_image
from noisyzoo.data.user.read import check_user_data, list_user_data

# A dim class and a bright one, which only a range shared by the set keeps apart.
LEVELS = np.random.default_rng(0).integers(0, 101, (12, 48, 48)) + np.repeat([0, 155], 6)[:, None, None]
DEPTHS = {
    "8 bits": lambda levels: levels.astype(np.uint8),
    "8 in 16": lambda levels: levels.astype(np.uint16),
    "12 in 16": lambda levels: (levels * 16).astype(np.uint16),
    "big-endian": lambda levels: (levels * 257).astype(">u2"),
    "32 bits": lambda levels: (levels << 23).astype(np.int32),
    "Hounsfield units": lambda levels: (levels * 12 - 1000).astype(np.int32),
    "thermal": lambda levels: (7000 + levels * 2).astype(np.uint16),
    "unit floats": lambda levels: (levels / 255).astype(np.float32),
    "small floats": lambda levels: (levels * 1e-7).astype(np.float32),
    "kelvins": lambda levels: (280 + levels / 8).astype(np.float32),
}


def write_set(root, arrays):
    for number, array in enumerate(arrays):
        (folder := root / ("dim" if number < 6 else "light")).mkdir(parents=True, exist_ok=True)
        Image.fromarray(array).save(folder / f"{number:02}.tif")
    return root


def read(data):
    return check_user_data(list_user_data(data))


def decoded(data):
    photos = read(data)
    return decoded_at(photos.train.images, 48).load()[..., 0].numpy().astype(int)


@pytest.mark.parametrize("depth", DEPTHS)
def test_every_depth_gives_the_same_pixels(depth, tmp_path):
    assert np.abs(decoded(write_set(tmp_path, DEPTHS[depth](LEVELS))) - LEVELS).max() <= 1


def test_arrays_of_16_bits_are_scaled_like_files():
    pairs = [(image, number // 6) for number, image in enumerate(DEPTHS["12 in 16"](LEVELS))]
    np.testing.assert_array_equal(decoded(pairs), LEVELS)


def test_hot_pixels_and_gaps_do_not_move_the_range(tmp_path):
    values, expected = DEPTHS["12 in 16"](LEVELS).astype(np.float32), LEVELS.copy()
    values[:, 0, 0], expected[:, 0, 0] = 65535, 255
    for row, gap in enumerate((np.nan, -np.inf, -9999, -3.4e38), 1):
        values[:, row], expected[:, row] = gap, 0
    np.testing.assert_array_equal(decoded(write_set(tmp_path, values)), expected)


@pytest.mark.filterwarnings("ignore")
def test_predict_and_evaluate_repeat_the_scaling_of_fit(tmp_path, cli):
    deep, plain = (write_set(tmp_path / depth, DEPTHS[depth](LEVELS)) for depth in ("12 in 16", "8 bits"))
    run = noisyzoo.fit(deep, out=tmp_path / "run", model="small_cnn", image_size=16, quiet=True).folder
    assert json.loads((run / "config.json").read_text())["grey_range"] == [0, 4096]
    # On its own, the dim class would fit 11 bits, and come out twice as bright.
    tables = [[*csv.reader(io.StringIO(cli("predict", run, root / "dim")[1]))] for root in (deep, plain)]
    assert len(tables[0]) == 7 and [row[1:] for row in tables[0]] == [row[1:] for row in tables[1]]
    shuffled = np.random.default_rng(1).permuted(LEVELS, axis=2)  # which the model has not learnt
    deep, plain = (write_set(tmp_path / f"new {depth}", DEPTHS[depth](shuffled)) for depth in ("12 in 16", "8 bits"))
    assert noisyzoo.evaluate(run, data=deep) == noisyzoo.evaluate(run, data=plain)


def test_the_range_changes_the_digest_of_deep_images_only(tmp_path):
    paths = sorted(write_set(tmp_path, [DEPTHS[d](LEVELS[0]) for d in ("8 bits", "12 in 16")]).glob("*/*"))
    narrow, wide = (image_digests(StreamedImages(GreyScaled(paths, (0, top)), 32)) for top in (2048, 4096))
    assert narrow[0] == wide[0] == hashlib.sha256(paths[0].read_bytes()).digest()[:16]
    assert narrow[1] != wide[1]


@pytest.mark.parametrize("values", [LEVELS // 64, 255 - LEVELS // 64, 255 * (LEVELS > 150), LEVELS * 0 + 90])
def test_a_blank_set_is_refused(values, tmp_path):
    with pytest.raises(NoisyzooError, match="All 12 pictures are nearly blank"):
        read(write_set(tmp_path, values.astype(np.uint8)))


def test_a_few_blank_photos_are_listed(tmp_path):
    photos = read(write_set(tmp_path, [LEVELS[0].astype(np.uint8) * 0, *LEVELS[1:].astype(np.uint8)]))
    assert [note.items for note in photos.notes] == [["dim/00.tif"]]


@pytest.mark.parametrize("suffix", sorted(IMAGE_SUFFIXES - {".pbm"}))
def test_each_format_is_read_and_each_damaged_file_is_skipped(suffix, tmp_path):
    write_set(tmp_path, LEVELS[5:].astype(np.uint8))
    ramp = Image.linear_gradient("L").resize((64, 64)).convert("RGB")
    whole = tmp_path / "dim" / f"whole{suffix}"
    if suffix in (".heic", ".heif", ".hif"):
        pillow_heif.from_pillow(ramp).save(whole)
    else:
        ramp.save(whole)
    assert np.abs(np.asarray(open_image(whole), int) - np.asarray(ramp)).mean() < 4
    content = whole.read_bytes()
    for cut in (10, len(content) // 3, len(content) * 2 // 3):
        whole.with_stem(f"cut{cut}").write_bytes(content[:cut])
        whole.with_stem(f"zeroed{cut}").write_bytes(content[:cut].ljust(len(content), b"\0"))
    photos = read(tmp_path)
    skipped = [item.split(":")[0] for note in photos.notes if "Unreadable" in note.message for item in note.items]
    assert f"dim/cut10{suffix}" in skipped and len(decoded_at(photos.train.images, 8).load()) + len(skipped) == 14
