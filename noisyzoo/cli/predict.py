import csv
import sys
import warnings
from pathlib import Path
from typing import Annotated

from typer import Argument

from noisyzoo.cli.options import Checkpoint, Device
from noisyzoo.errors import NoisyzooError

IMAGES_PER_CHUNK = 64


def predict(
    checkpoint: Checkpoint,
    images: Annotated[list[Path], Argument(help="Image files, or folders that are searched for them.")],
    device: Device = None,
) -> None:
    """Label images, as CSV on standard output."""
    import torch

    from noisyzoo.cells import as_cell
    from noisyzoo.data.user.folders import find_photos
    from noisyzoo.factory import trained_folder
    from noisyzoo.inference.predictor import Predictor
    from noisyzoo.runtime.hardware import choose_device

    paths, notes = find_photos(images)
    for note in notes:
        warnings.warn(note.brief(), stacklevel=2)
    predictor = Predictor(trained_folder(checkpoint), choose_device(device))
    source = predictor.images(paths)
    output, skipped = csv.writer(sys.stdout, lineterminator="\n"), 0
    output.writerow(["path", "label", "probability"])
    for start in range(0, len(paths), IMAGES_PER_CHUNK):
        pixels = {}
        for index in range(start, min(start + IMAGES_PER_CHUNK, len(paths))):
            try:
                pixels[index] = source.decode([index])
            except NoisyzooError as error:
                print(error, file=sys.stderr)
                skipped += 1
        if pixels:
            best = torch.cat([*predictor.logits(torch.cat([*pixels.values()]))]).softmax(-1).max(-1)
            for index, probability, label in zip(pixels, best.values.tolist(), best.indices.tolist(), strict=True):
                output.writerow(
                    [as_cell(str(paths[index])), as_cell(predictor.class_names[label]), f"{probability:.4f}"]
                )
    if skipped:
        raise NoisyzooError(f"{skipped} of {len(paths)} images could not be read.")
