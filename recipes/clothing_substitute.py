"""Train the substitute behind `foci_clothing1m`, from a clone of github.com/alexeygrigorev/clothing-dataset."""

import argparse
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from noisyzoo.core.errors import NoisyzooError
from noisyzoo.core.steps import Steps
from noisyzoo.recipes import get_recipe
from noisyzoo.runs.folder import RunFolder
from recipes.clothing.dataset import read_photos
from recipes.clothing.figures import describe
from recipes.clothing.head import CLASSES, train_head
from recipes.clothing.names import IMAGE_TOWER, embed_names

# Chosen on the validation contributors. The noise rate is about the share of their photos that SigLIP gets wrong.
LEARNING_RATE, NOISE_RATE = 1e-4, 0.15


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--out", type=Path, default=Path("runs/clothing_substitute"))
    parser.add_argument("--lr", type=float, default=LEARNING_RATE)
    parser.add_argument("--validate", action="store_true", help="leave out the test contributors, to try a setting")
    asked, steps = parser.parse_args(), Steps(quiet=False)
    RunFolder(asked.out).record()  # refuses a folder that is in use, before the slow part
    overrides = {"model": IMAGE_TOWER, "lr": asked.lr, "noise_rate": NOISE_RATE}
    settings = get_recipe("foci", overrides, num_classes=len(CLASSES))
    photos = read_photos(asked.checkout, steps)
    if asked.validate:
        photos = photos.take(photos.rows("train", "val"))
    results = train_head(photos, embed_names(), settings, asked.out, steps)
    print(describe(results["validation" if asked.validate else "test"], results["model_labelled"]))
    print(f"Wrote {asked.out}.")


if __name__ == "__main__":
    try:
        main()
    except NoisyzooError as error:
        sys.exit(f"Error: {error}")
