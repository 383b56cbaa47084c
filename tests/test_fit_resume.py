import errno
import json
import shutil
from contextlib import suppress
from pathlib import Path

import pytest
from colour_photos import read_rows, write_colour_photos

import noisyzoo
from noisyzoo.core.files import write_text
from noisyzoo.runs import folder, learning

pytestmark = pytest.mark.filterwarnings("ignore:.*has no pretrained weights")
STOPPED = Path(__file__).parent / "fixtures" / "stopped_fit_v1"


def test_fine_tuning_that_the_first_release_left_unfinished_goes_on(tmp_path):
    photos, out = write_colour_photos(tmp_path / "photos") / "train", shutil.copytree(STOPPED, tmp_path / "run")
    shutil.copy(photos / "blue/right-11.png", photos / "blue/copy.png")
    command = {"model": "small_cnn", "strategy": "foci", "epochs": 3, "overrides": {"model.width": 2}}
    command |= {"out": out, "device": "cpu", "resume": True, "quiet": True}
    with pytest.raises(noisyzoo.NoisyzooError, match="epochs was 3, is now 4"):
        noisyzoo.fit(photos, **command | {"epochs": 4})
    run = noisyzoo.fit(photos, **command)
    history = [json.loads(line) for line in (out / "metrics.jsonl").read_text().splitlines()]
    assert history[0] == json.loads((STOPPED / "metrics.jsonl").read_text())
    assert (len(history), run.results["train_samples"]) == (3, 121)
    assert sum("wrong" in row["path"] for row in read_rows(out / "labels.csv") if row["suspect"] == "1") == 10


@pytest.mark.parametrize("options", [{}, {"strategy": "foci", "epochs": 2, "overrides": {"model.width": 2}}])
def test_a_fit_goes_on_after_a_full_disk_at_any_write(tmp_path, monkeypatch, options):
    photos, written, replace = write_colour_photos(tmp_path / "photos") / "test", set(), Path.replace
    monkeypatch.setattr(learning, "HEAD_STEPS", 20)
    monkeypatch.setattr(folder, "draw_curves", lambda *arguments: write_text(arguments[-1], ""))

    def fit(out, **more):
        return noisyzoo.fit(photos, out=tmp_path / out, model="small_cnn", device="cpu", quiet=True, **options | more)

    def fail_once(partial, target):
        if target not in written:
            written.add(target)
            raise OSError(errno.ENOSPC, "No space left on device")
        return replace(partial, target)

    expected = fit("whole")
    monkeypatch.setattr(Path, "replace", fail_once)
    for _ in range(20 if not options else 9):
        with suppress(OSError):
            fit("run", resume=True)
    monkeypatch.setattr(Path, "replace", replace)
    assert {"run.json", "model.safetensors", *["results.json"] * (not options)} <= {path.name for path in written}
    run = fit("run", resume=True)
    assert run.labels == expected.labels
    assert (run.folder / "model.safetensors").read_bytes() == (expected.folder / "model.safetensors").read_bytes()
    with pytest.raises(noisyzoo.NoisyzooError, match="seed was 0, is now 1"):
        fit("run", resume=True, seed=1)
