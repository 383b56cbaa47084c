import csv
import sys
import warnings
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from noisyzoo.cli.options import Checkpoint, Device, Plugins
from noisyzoo.core.errors import NoisyzooError
from noisyzoo.core.plugins import load_plugins

IMAGES_PER_CHUNK = 64


def predict(
    checkpoint: Checkpoint,
    images: Annotated[list[Path], Argument(help="Image files, or folders that are searched for them.")],
    top: Annotated[
        int | None, Option(metavar="N", min=1, help="Give the N likeliest classes, and a column that marks strays.")
    ] = None,
    device: Device = None,
    plugins: Plugins = None,
) -> None:
    """Label images, as CSV on standard output."""
    import torch

    from noisyzoo.checkpoints.typical import load_typical
    from noisyzoo.core.cells import as_cell
    from noisyzoo.core.hardware import choose_device
    from noisyzoo.data.user.folders import find_photos
    from noisyzoo.data.user.listing import notes_about
    from noisyzoo.inference.guesses import guess_classes
    from noisyzoo.inference.predictor import Predictor
    from noisyzoo.recipes.factory import trained_folder

    load_plugins(plugins)
    paths, notes = find_photos(images)
    for note in notes:
        warnings.warn(note.brief(), stacklevel=2)
    folder = trained_folder(checkpoint)
    predictor, typical = Predictor(folder, choose_device(device)), load_typical(folder)
    source, count = predictor.images(paths), min(top or 1, len(predictor.class_names))
    output, skipped, strays = csv.writer(sys.stdout, lineterminator="\n"), 0, []
    further = [f"{name}_{rank}" for rank in range(2, count + 1) for name in ("label", "probability")]
    output.writerow(["path", "label", "probability", *further, *["stray"] * bool(top)])
    for start in range(0, len(paths), IMAGES_PER_CHUNK):
        pixels = {}
        for index in range(start, min(start + IMAGES_PER_CHUNK, len(paths))):
            try:
                pixels[index] = source.decode([index])
            except NoisyzooError as error:
                print(error, file=sys.stderr)
                skipped += 1
        guesses = guess_classes(predictor, torch.cat([*pixels.values()]), count, typical) if pixels else []
        for index, guess in zip(pixels, guesses, strict=True):
            cells = [cell for name, probability in guess.classes for cell in (as_cell(name), f"{probability:.4f}")]
            mark = "" if guess.stray is None else int(guess.stray)
            output.writerow([as_cell(str(paths[index])), *cells, *[mark] * bool(top)])
            strays += [str(paths[index])] * bool(guess.stray)
    for note in notes_about({"These images look like none of the classes": strays}):
        warnings.warn(note.brief(), stacklevel=2)
    if skipped:
        raise NoisyzooError(f"{skipped} of {len(paths)} images could not be read.")
