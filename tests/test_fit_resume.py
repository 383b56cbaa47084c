import json
import shutil
from pathlib import Path

import pytest
from colour_photos import read_rows, write_colour_photos

import noisyzoo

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
    assert (len(history), run.results["train_samples"]) == (3, 109)
    assert sum("wrong" in row["path"] for row in read_rows(out / "labels.csv") if row["suspect"] == "1") == 10
