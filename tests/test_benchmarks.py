"""Each benchmark, on a small tree in its official layout and as class folders."""

import csv
import hashlib
import json
import pickle
import tarfile

import numpy as np
import pytest
import torch
from helpers import write_clothing1m, write_image
from torchvision import datasets

from noisyzoo import NoisyzooError
from noisyzoo.data.benchmarks import BENCHMARKS, load_benchmark


def md5(path):
    return hashlib.md5(path.read_bytes()).hexdigest()


def write_cifar(root, name, monkeypatch):
    """Small files, with their checksums standing in for the official ones."""
    benchmark = BENCHMARKS[name]
    reader, folder = benchmark.reader, root / benchmark.reader.base_folder
    folder.mkdir(parents=True)
    for attribute in ("train_list", "test_list"):
        files = [file for file, _ in getattr(reader, attribute)]
        for number, file in enumerate(files):
            pixels = np.random.default_rng(number).integers(0, 256, (20, 3072), np.uint8)
            key = "labels" if reader is datasets.CIFAR10 else "fine_labels"
            (folder / file).write_bytes(pickle.dumps({"data": pixels, key: [n % 10 for n in range(20)]}))
        monkeypatch.setattr(reader, attribute, [[file, md5(folder / file)] for file in files])
    meta = folder / reader.meta["filename"]
    meta.write_bytes(pickle.dumps({reader.meta["key"]: list(benchmark.class_names)}))
    monkeypatch.setitem(reader.meta, "md5", md5(meta))
    return folder


def write_tiny_imagenet(folder):
    ids = ["n03", "n01", "n02"]
    for n, wnid in enumerate(ids * 3):
        write_image(folder / f"train/{wnid}/images/{wnid}_{n}.JPEG", n, 64, "L" if n == 0 else "RGB")
        write_image(folder / f"val/images/val_{n}.JPEG", n, 64)
        (folder / f"train/{wnid}/{wnid}_boxes.txt").write_text("boxes")
    (folder / "wnids.txt").write_text("\n".join(ids))
    (folder / "val/val_annotations.txt").write_text(
        "".join(f"val_{n}.JPEG\t{ids[n % 3]}\t0\t0\t9\t9\n" for n in range(9))
    )


def write_animal10n(folder):
    for n in range(30):
        write_image(folder / ("training" if n < 20 else "testing") / f"{n % 10}_img_{n}.jpg", n, 64)


def train_briefly(cli, name, root, *extra):
    small = ["--model", "small_cnn", "--set", "model.width=4", "--epochs", 4, "--set", "batch_size=8"]
    status, _, errors = cli("train", f"foci_{name}", "--data", root, "--out", root / "run", *small, *extra)
    assert status == 0, errors
    results = json.loads((root / "run/results.json").read_text())
    assert (
        json.loads(cli("evaluate", root / "run", "--data", root, "--json")[1])["test_accuracy"]
        == results["test_accuracy"]
    )
    return results


@pytest.mark.filterwarnings("ignore:No training image")
@pytest.mark.parametrize("name", ["cifar10", "cifar100"])
def test_cifar(name, tmp_path, monkeypatch, cli):
    folder = write_cifar(tmp_path, name, monkeypatch)
    raw = np.random.default_rng(0).integers(0, 256, (20, 3072), np.uint8)
    assert load_benchmark(name, folder).train.images[3, 5, 7, 1] == raw[3, 1024 + 5 * 32 + 7]
    train_briefly(cli, name, tmp_path, "--protocol", "complementary", "--noise", "asymmetric:0.4")
    victim = folder / BENCHMARKS[name].reader.test_list[0][0]
    victim.write_bytes(victim.read_bytes()[:-9])
    with pytest.raises(NoisyzooError, match=f"{victim.name} is damaged"):
        load_benchmark(name, tmp_path)


@pytest.mark.filterwarnings("error")
def test_a_folder_of_other_images_is_never_passed_over(tmp_path, monkeypatch):
    write_cifar(tmp_path, "cifar10", monkeypatch)
    monkeypatch.setenv("NOISYZOO_DATA", str(tmp_path))
    assert len(load_benchmark("cifar10", tmp_path).class_names) == 10
    (tmp_path / "empty").mkdir()
    assert len(load_benchmark("cifar10", tmp_path / "empty").class_names) == 10
    write_image(tmp_path / "empty/cats/1.png", 0)
    with pytest.raises(NoisyzooError, match="other images than those of CIFAR-10"):
        load_benchmark("cifar10", tmp_path / "empty")


def test_human_labels_need_the_official_order(tmp_path, monkeypatch):
    clean, worse, path = np.arange(10), np.arange(10) % 3, tmp_path / "CIFAR-10_human.pt"
    monkeypatch.setattr(np._core.multiarray._reconstruct, "__module__", "numpy.core.multiarray")
    torch.save({"clean_label": clean, "worse_label": worse}, path)
    cifar = BENCHMARKS["cifar10"]()
    with pytest.raises(NoisyzooError, match="damaged"):
        cifar.human_labels("worst", [tmp_path], torch.arange(10))
    monkeypatch.setattr(type(cifar), "human_file", (path.name, md5(path)))
    assert cifar.human_labels("worst", [tmp_path], torch.arange(10)).tolist() == worse.tolist()
    with pytest.raises(NoisyzooError, match="order"):
        cifar.human_labels("worst", [tmp_path], torch.arange(10).flip(0))


def test_a_half_finished_download_is_fetched_again(tmp_path, monkeypatch, hub):
    folder, archive, root = (
        write_cifar(tmp_path / "source", "cifar10", monkeypatch),
        tmp_path / "c.tar.gz",
        tmp_path / "data",
    )
    with tarfile.open(archive, "w:gz") as packed:
        packed.add(folder, folder.name)
    monkeypatch.setattr(BENCHMARKS["cifar10"], "archive", (f"{hub.address}/a/b/resolve/main/c.tar.gz", md5(archive)))
    root.mkdir()
    hub.repos["a/b"] = {"c.tar.gz": archive.read_bytes()[:999]}
    with pytest.raises(NoisyzooError, match=r"CIFAR-10 was not found.*failed"):
        load_benchmark("cifar10", root)
    hub.repos["a/b"] = {"c.tar.gz": archive.read_bytes()}
    assert len(load_benchmark("cifar10", root).train) == 100


def test_tiny_imagenet(tmp_path, cli):
    write_tiny_imagenet(tmp_path / "tiny-imagenet-200")
    data = load_benchmark("tiny_imagenet", tmp_path)
    assert data.class_names == ("n01", "n02", "n03") and data.parts["test"].labels.tolist() == [2, 0, 1] * 3
    assert data.train.images.shape == (9, 64, 64, 3)
    train_briefly(cli, "tiny_imagenet", tmp_path)


def test_animal10n(tmp_path, cli):
    write_animal10n(tmp_path / "animal10n")
    assert load_benchmark("animal10n", tmp_path).train.labels.tolist() == sorted([*range(10)] * 2)
    assert "realised_noise" not in train_briefly(cli, "animal10n", tmp_path)
    assert "selection_precision" not in (tmp_path / "run/metrics.jsonl").read_text()


@pytest.mark.parametrize("annotations", [".", "annotations"])
def test_clothing1m(annotations, tmp_path, cli):
    keys = write_clothing1m(tmp_path, annotations)
    data = load_benchmark("clothing1m", tmp_path)
    assert data.train.labels.tolist() == [*range(14)] * 2 and data.parts["test"].labels.tolist() == [*range(13, -1, -1)]
    train_briefly(cli, "clothing1m", tmp_path, "--set", "image_size=28", "--set", "resize=32", "--set", "workers=1")
    with (tmp_path / "run/labels.csv").open(newline="") as listed:
        assert sorted(row["path"] for row in csv.DictReader(listed)) == sorted(keys[:28])


def test_a_damaged_streamed_image_is_named(tmp_path, cli):
    keys = write_clothing1m(tmp_path)
    (tmp_path / keys[3]).write_text("<html>")
    flags = ["--model", "small_cnn", "--set", "batch_size=4", "--set", "workers=1", "--set", "image_size=16"]
    status, _, errors = cli("train", "ce_clothing1m", "--data", tmp_path, "--out", tmp_path / "run", *flags)
    assert status == 1 and f"{keys[3]} is not a readable image" in errors and "Traceback" not in errors


def test_data_that_cannot_be_downloaded_gives_instructions(tmp_path):
    with pytest.raises(NoisyzooError, match="kaist"):
        load_benchmark("animal10n", tmp_path)
    (tmp_path / "clothing1m/images").mkdir(parents=True)
    with pytest.raises(NoisyzooError, match=r"no noisy_label_kv\.txt.*Request"):
        load_benchmark("clothing1m", tmp_path)


@pytest.mark.parametrize("name", ["cifar10", "cifar100", "tiny_imagenet", "animal10n", "clothing1m"])
def test_class_folders_keep_the_official_order(name, tmp_path, monkeypatch):
    benchmark = BENCHMARKS[name]
    classes = benchmark.class_names or tuple(f"n{k:03}" for k in range(200))
    for label in classes:
        write_image(tmp_path / name / "train" / label.upper() / "a.PNG", 0, 8)
    for label in (classes[0], classes[-1]):
        write_image(tmp_path / name / "val" / label.upper() / "a.jpg", 0, 8)
    (tmp_path / name / "train" / classes[0].upper() / "._a.png").write_text("hidden")
    monkeypatch.setenv("NOISYZOO_DATA", str(tmp_path))
    data = load_benchmark(name)
    assert [each.lower() for each in data.class_names] == [each.lower() for each in classes]
    assert len(data.train) == len(classes) and sorted(data.parts["test"].labels.tolist()) == [0, len(classes) - 1]
    write_image(tmp_path / name / "val/stranger/a.jpg", 0)
    with pytest.raises(NoisyzooError, match="stranger"):
        load_benchmark(name)
