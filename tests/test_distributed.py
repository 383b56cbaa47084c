import socket

import torch
from helpers import ROOT, python
from safetensors.torch import load_file
from two_processes import METHODS

from noisyzoo.runs.folder import RunFolder


def test_two_gloo_processes_match_one(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launch = ["-m", "torch.distributed.run", "--nproc-per-node", 2, "--master-addr", "127.0.0.1", "--master-port", port]
    two = python(*launch, ROOT / "tests/two_processes.py", tmp_path / "two")
    assert two.returncode == 0, two.stderr
    assert two.stderr.count("foci_digits: 61 images") == 1 and "2 processes" in two.stderr
    one = python(ROOT / "tests/two_processes.py", tmp_path / "one")
    assert one.returncode == 0, one.stderr

    for run in (*METHODS, "streamed"):
        folders = [tmp_path / count / run for count in ("one", "two")]
        torch.testing.assert_close(*(load_file(each / "model.safetensors") for each in folders), rtol=0, atol=1e-5)
        logs = [
            [(line["test_accuracy"], line.get("kept_by_class")) for line in RunFolder(f).history()] for f in folders
        ]
        assert logs[0] == logs[1] and len(logs[0]) == 4
    for process in ("leader", "follower"):
        torch.testing.assert_close(torch.load(tmp_path / f"two/{process}.pt"), torch.load(tmp_path / "one/leader.pt"))
