"""A truncated or edited file of a run gives one line that names it, or does no harm."""

import json

import pytest
import torch
from helpers import write_image

from noisyzoo.runs import run, snapshots

pytestmark = pytest.mark.filterwarnings("ignore")

TRAIN = ["train", "foci_digits", "--epochs", 4, "--subset", 40, "--set", "model.width=4"]


def edits(record, depth=2):
    """The record as another kind of value, and with each of its entries dropped or edited in turn."""
    yield from (None, "text", [1], -3) if depth == 1 else ([1], {})
    if isinstance(record, dict) and depth:
        for key, value in record.items():
            yield {other: each for other, each in record.items() if other != key}
            yield from (record | {key: edited} for edited in edits(value, depth - 1))


def damaged_versions(content, depth=2):
    yield from (b"", content[: len(content) // 2], b"\xff\xfe\x00", b"[" * 100_000)
    yield from (json.dumps(edited).encode() for edited in edits(json.loads(content), depth))


def refusal(cli, name, *command):
    status, _, errors = cli(*command)
    if status:
        assert name in errors.splitlines()[-1] and errors.splitlines()[-1].startswith("Error: ")
    return bool(status)


@pytest.fixture
def finished(tmp_path, cli):
    assert cli(*TRAIN, "--out", tmp_path / "run")[0] == 0
    return tmp_path / "run"


@pytest.fixture
def stopped(tmp_path, cli, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(KeyError):
        patch.setattr(snapshots.Snapshots, "due", True)
        patch.setattr(run, "write_run", lambda *_: {}["stop"])
        cli(*TRAIN, "--out", tmp_path / "run")
    return tmp_path / "run"


def test_config(finished, cli):
    write_image(photo := finished.parent / "photo.png", 0)
    refused = 0
    for content in damaged_versions((finished / "config.json").read_bytes()):
        (finished / "config.json").write_bytes(content)
        refused += refusal(cli, "config.json", "predict", finished, photo)
    assert refused > 50


def test_weights(finished, cli):
    content = (finished / "model.safetensors").read_bytes()
    for damaged in (b"", content[:-5], content[:-5] + b"12345"):
        (finished / "model.safetensors").write_bytes(damaged)
        assert refusal(cli, "model.safetensors", "evaluate", finished)


def what_is_read(content, whole):
    """Without a checksum, an edit shows only where it removes a figure that is needed, or changes its type."""
    results = json.loads(content)
    return results if whole else [isinstance(results[key], str) for key in ("hardware", "seconds", "suspects")]


@pytest.mark.parametrize("checksum", [True, False], ids=["today", "first release"])
def test_results(finished, cli, checksum):
    original = (finished / "results.json").read_bytes()
    if not checksum:
        (finished / "state/results.sha256").unlink()
    for content in [*damaged_versions(original, depth=1)][:: 5 if checksum else 2]:
        (finished / "results.json").write_bytes(content)
        refused = refusal(cli, "results.json", *TRAIN, "--out", finished, "--resume")
        assert refused or what_is_read(content, checksum) == what_is_read(original, checksum)
    for content in (original[:50], b"[]", b'{"test_accuracy": "high"}'):
        (finished / "results.json").write_bytes(content)
        assert refusal(cli, "results.json", "evaluate", finished)


def test_the_record_of_a_stopped_run(stopped, cli):
    for name, depth in (("state/run.json", 1), ("noise_matrix.json", 2)):
        original = (stopped / name).read_bytes()
        for content in damaged_versions(original, depth):
            (stopped / name).write_bytes(content)
            assert refusal(cli, name.removeprefix("state/"), *TRAIN, "--out", stopped, "--resume")
        (stopped / name).write_bytes(original)


def test_the_snapshot_of_a_stopped_run(stopped, cli):
    snapshot = stopped / "state/training.pt"
    content, state = snapshot.read_bytes(), torch.load(snapshot)
    weights = content.index(next(iter(state["networks"].values())).contiguous().numpy().tobytes()[:4])
    for damaged in (b"", content[: len(content) // 2], content[:weights] + b"1234" + content[weights + 4 :]):
        snapshot.write_bytes(damaged)
        assert refusal(cli, "training.pt", *TRAIN, "--out", stopped, "--resume")
    for edited in ([1], {}, state | {"networks": {}}, state | {"position": {}}):
        torch.save(edited, snapshot)
        assert refusal(cli, "training.pt", *TRAIN, "--out", stopped, "--resume")
    snapshot.unlink()  # as the message advises
    assert cli(*TRAIN, "--out", stopped, "--resume")[0] == 0
