"""The files of `--noise FILE`, as spreadsheets, numpy and pandas save them."""

import numpy as np
import pytest
import torch

from noisyzoo import NoisyzooError
from noisyzoo.data.noise_files import labels_in, matrix_in, read_noise_file
from noisyzoo.data.photos import Photos

NAMES = ["a/é.png", "a/2.png", "b/3.png"]


@pytest.fixture
def read(tmp_path):
    def read(text, names=NAMES):
        (path := tmp_path / "noise.csv").write_bytes(text.encode())
        content, train = read_noise_file(path), Photos.of(("café", "thé"), torch.zeros(3, 1), [0] * 3, names=names)
        matrix = matrix_in(content, 2, path)
        return (labels_in(content, train, path) if matrix is None else matrix).tolist()

    return read


@pytest.mark.parametrize(
    "text",
    ["\ufeff0,75;0,25\r\n;\r\n0;1\r\n", '"0.75","0.25"\n"0","1"', "# ours\n7.5e-01 2.5e-01\n0 1\n", ".75\t.25\n0\t1,0"],
)
def test_a_matrix(read, text):
    assert read(text) == [[0.75, 0.25], [0, 1]]


@pytest.mark.parametrize(
    "text",
    [
        "1,0,1",
        "Label\n1.0\n0.0\n1.0\n",
        "File name;Class\nb\\3.png;the\u0301\n./a/2.png;café\na/e\u0301.png;1,0\n",
        "path,label,noisy_label\na/é.png,0,1\na/2.png,0,0\nb/3.png,1,1\n",
    ],
)
def test_labels(read, text):
    assert read(text) == [1, 0, 1]


def test_an_array_with_a_damaged_header(tmp_path):
    np.save(path := tmp_path / "noise.npy", np.eye(2))
    path.write_bytes(path.read_bytes().replace(b"{", b" "))
    with pytest.raises(NoisyzooError, match=r"noise\.npy does not hold an array"):
        read_noise_file(path)


def test_labels_by_the_index_that_pandas_writes(read):
    assert read(",label\n2,0\n0,1\n1,0\n", names=["0", "1", "2"]) == [1, 0, 0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1\n#DIV/0!\n0\n1\n", "'#DIV/0!' in row 2 is no number"),
        (",café,thé\ncafé,1,0\nthé,0,1\n", "'café' in row 1 is no number.*no header"),
        ("1,0\n\n1\n", "Row 3 .* has 1 numbers, and the first has 2"),
        ("", "has 0 labels"),
    ],
)
def test_a_fault_is_named_with_its_row(read, text, cause):
    with pytest.raises(NoisyzooError, match=cause):
        read(text)
