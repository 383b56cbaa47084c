"""Windows and macOS, as far as they can be imitated: a legacy code page, and processes that are not forked."""

import csv
import io
import multiprocessing
import sys

import pytest
import torch
from helpers import CPU, write_image
from PIL import Image

from noisyzoo.cli import main
from noisyzoo.data.batches import pixel_batches
from noisyzoo.data.images import StreamedImages
from noisyzoo.data.user.read import list_user_data

ODD_NAMES = ["[red]猫", "a|b `c`"]


@pytest.fixture
def windows_cli(monkeypatch):
    """Gives the bytes that a command writes to a pipe whose encoding is Windows' Western one."""

    def run(*arguments):
        with monkeypatch.context() as patch, pytest.raises(SystemExit) as stop:
            patch.setattr(sys, "stdout", pipe := io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True))
            patch.setattr(sys, "stderr", io.TextIOWrapper(io.BytesIO(), "cp1252", "backslashreplace"))
            main([*map(str, arguments)])
        assert not stop.value.code
        return pipe.buffer.getvalue().decode()

    return run


@pytest.mark.filterwarnings("ignore")
def test_names_come_out_as_typed_under_a_legacy_code_page(tmp_path, windows_cli):
    for seed in range(12):
        write_image(tmp_path / "photos" / ODD_NAMES[seed % 2] / f"照片{seed}.png", seed)
    assert "gce" in windows_cli("list")
    windows_cli("fit", tmp_path / "photos", "--out", tmp_path / "run", "--model", "small_cnn", "--image-size", 16)
    rows = [*csv.DictReader(io.StringIO(windows_cli("predict", tmp_path / "run", tmp_path / "photos")))]
    assert {row["path"] for row in rows} == {*map(str, tmp_path.glob("photos/*/*"))}
    assert {row["label"] for row in rows} <= {*ODD_NAMES}
    for seed, name in enumerate(ODD_NAMES, 100):
        write_image(tmp_path / "new" / name / "1.png", seed)
    table = windows_cli("evaluate", tmp_path / "run", "--data", tmp_path / "new")
    assert all(name in table for name in ODD_NAMES)


@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_without_fork_nothing_is_pickled_and_no_script_runs_again(method, tmp_path, monkeypatch):
    class Unpicklable(list):
        transform = staticmethod(lambda image: image)

    paths = [tmp_path / f"{seed}.png" for seed in range(16)]
    for seed, path in enumerate(paths):
        write_image(path, seed)
    monkeypatch.setattr(multiprocessing, "get_start_method", lambda allow_none=False: method)
    monkeypatch.setattr(multiprocessing.process.BaseProcess, "start", lambda _: pytest.fail("a process was started"))
    expected, order = StreamedImages(paths, 8).decode(range(16)), torch.randperm(16)
    for source in (paths, list_user_data(Unpicklable((Image.open(path), 0) for path in paths)).source):
        batches = pixel_batches(StreamedImages(source, 8), order.split(2), CPU, workers=2)
        assert torch.equal(torch.cat([*batches]), expected[order])
