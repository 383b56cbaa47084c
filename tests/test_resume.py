import errno
import io
import signal
from pathlib import Path

import pytest
import torch
from helpers import CPU, TINY, finish, python, run_recipe, tiny_trainer

import noisyzoo
from noisyzoo import NoisyzooError
from noisyzoo.recipes import get_recipe
from noisyzoo.runs import snapshots
from noisyzoo.runs.folder import RunFolder
from noisyzoo.runs.run import run
from noisyzoo.runs.source import Source

FLAGS = [word for key, value in TINY.items() for word in ("--set", f"{key}={value}")]
# Runs the command line, saving after every step, and sends itself a signal in the middle of one save or step.
SABOTAGE = """
import os, pathlib, signal, sys
from noisyzoo.cli import main
from noisyzoo.runs import snapshots
snapshots.MIN_SECONDS_BETWEEN_SAVES, snapshots.MAX_SHARE_OF_TIME_SAVING = 0, float("inf")
number, write, saves = int(sys.argv[1]), pathlib.Path.write_bytes, []
def half_write(path, content):
    saves.extend([path] * (path.suffix == '.pt'))
    if len(saves) == 14 and path.suffix == '.pt':
        write(path, content[:1000])
        os.kill(os.getpid(), number)
    write(path, content)
pathlib.Path.write_bytes = half_write
main(sys.argv[2:])
"""


@pytest.mark.parametrize("method", noisyzoo.list_strategies())
def test_resuming_anywhere_gives_the_same_run(method):
    options = {"crop_padding": 1, "flip": True, "epochs": 6} | ({"round_epochs": 3} if method == "selfie" else {})
    whole, trainer = finish(tiny_trainer(method, **options)), tiny_trainer(method, **options)
    for steps in (6, 2, 7):
        for _ in zip(range(steps), trainer.train(), strict=False):
            pass
        torch.save(trainer.state_dict(), saved := io.BytesIO())
        trainer = type(trainer)(trainer.settings, trainer.data, CPU)
        trainer.load_state_dict(torch.load(io.BytesIO(saved.getvalue()), weights_only=True))
    finish(trainer)
    for part in whole.state_dict().keys() & {"networks", "strategy", "evidence", "average"}:
        torch.testing.assert_close(trainer.state_dict()[part], whole.state_dict()[part], rtol=0, atol=0)
    for key in ("loss", "lr"):
        assert [line[key] for line in trainer.position.history] == [line[key] for line in whole.position.history]


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
def test_a_killed_run_resumes_to_the_same_weights(number, tmp_path, cli):
    command = ["train", "foci_digits", "--device", "cpu", *FLAGS, "--out"]
    stopped = python("-c", SABOTAGE, int(number), *command, tmp_path / "a run")
    if number == signal.SIGKILL:
        assert stopped.returncode == -number and any(tmp_path.glob("a run/state/.partial-*.pt"))
    else:
        assert stopped.returncode == 128 + number and "Traceback" not in stopped.stderr
        assert stopped.stderr.endswith(f"--out '{tmp_path / 'a run'}' --resume\n")
    assert "Add --resume" in cli(*command, tmp_path / "a run")[2]
    assert "resuming in epoch 4" in cli(*command, tmp_path / "a run", "--resume")[2]
    cli(*command, tmp_path / "whole")
    for name in ("model.safetensors", "labels.csv"):
        assert (tmp_path / "a run" / name).read_bytes() == (tmp_path / "whole" / name).read_bytes()
    assert [line["epoch"] for line in RunFolder(tmp_path / "a run").history()] == [*range(1, 9)]


def test_a_full_disk_leaves_the_previous_state_whole_and_other_runs_are_refused(tmp_path, monkeypatch):
    settings, write, saved = get_recipe("foci_digits", TINY), Path.write_bytes, []

    def write_until_full(path, content):
        if len(saved) == 5 and path.suffix == ".pt":
            write(path, content[:100])
            raise OSError(errno.ENOSPC, "No space left on device")
        saved.extend([bytes(content)] * (path.suffix == ".pt"))
        write(path, content)

    with monkeypatch.context() as patched, pytest.raises(NoisyzooError, match="No space left"):
        patched.setattr(snapshots.Snapshots, "due", True)
        patched.setattr(Path, "write_bytes", write_until_full)
        run_recipe(settings, tmp_path, device="cpu")
    assert (tmp_path / "state/training.pt").read_bytes() == saved[-1]

    with pytest.raises(NoisyzooError, match=r"lr was 0\.02, is now 0\.5"):
        run_recipe(get_recipe("foci_digits", TINY | {"lr": 0.5}), tmp_path, device="cpu", resume=True)
    source = Source("digits", device=CPU)
    source.photos = source.photos.take(torch.arange(len(source.photos)).flip(0))
    with pytest.raises(NoisyzooError, match="their order"):
        run(source, settings, tmp_path, resume=True)
    with RunFolder(tmp_path).claim(resume=True), pytest.raises(NoisyzooError, match="Another process"):
        run_recipe(settings, tmp_path, device="cpu", resume=True)
    assert run_recipe(settings, tmp_path, device="cpu", resume=True)["train_samples"] == 97
