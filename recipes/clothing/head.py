"""SigLIP labels the training photos, and FOCI trains a head on them that starts from the class names."""

from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from noisyzoo.checkpoints.format import CONFIG, read_config, save_checkpoint
from noisyzoo.checkpoints.learnt import Learnt
from noisyzoo.checkpoints.substitute import Substitute
from noisyzoo.core.files import write_json, write_text
from noisyzoo.core.hardware import choose_device
from noisyzoo.core.settings import Settings
from noisyzoo.core.steps import Steps
from noisyzoo.data.benchmarks.clothing1m import Clothing1M
from noisyzoo.data.photos import Photos
from noisyzoo.recipes import get_recipe
from noisyzoo.recipes.published import published_for
from noisyzoo.reports.labels import write_labels
from noisyzoo.runs.course import Course
from noisyzoo.runs.folder import RunFolder
from noisyzoo.runs.stages import Stages
from noisyzoo.runs.write import results_of
from noisyzoo.training.build import model_arguments
from noisyzoo.training.setups import Setup, heads
from noisyzoo.training.trainer import Trainer
from recipes.clothing.dataset import MEASURED, own_labels
from recipes.clothing.figures import as_classes, compare_heads

RECIPE, CLASSES, HELD_OUT = "foci_clothing1m", Clothing1M.class_names, "held_out.csv"


def substitute() -> Substitute:
    paper = published_for(recipe := get_recipe(RECIPE))
    assert paper
    return Substitute(
        RECIPE,
        recipe.dataset,
        f"This substitute was not trained on Clothing1M, and the paper's {paper.figure} is not its figure. It learnt "
        f"Clothing1M's {len(CLASSES)} classes from the clothing data set of Alexey Grigorev and contributors (CC0), "
        f"model-labelled by SigLIP. Only {', '.join(MEASURED.values())} were measured.",
    )


def train_head(given: Photos, names: Tensor, settings: Settings, out: Path, steps: Steps) -> dict[str, Any]:
    """Writes a run folder and returns its results. `given` has the set's own labels, which only measure."""
    own, device = own_labels(given), choose_device()
    known = as_classes(own, CLASSES)
    stages = Stages(replace(given, class_names=CLASSES, labels=known), settings, device, steps)
    features = stages.features
    assert features is not None

    train, held_out = given.rows("train"), {"validation": stages.cut.holdout, "test": stages.cut.test}
    if not len(given.rows("test")):  # the cut would call the validation photos the test set
        held_out = {"validation": stages.cut.test, "test": stages.cut.holdout}
    # SigLIP divides by each embedding's length. Their mean length gives a linear head with the same predictions.
    start = names / features[train].norm(dim=1).mean()
    zero_shot = features @ start.T
    photos = replace(stages.photos, labels=known.index_put((torch.from_numpy(train),), zero_shot[train].argmax(1)))

    validation, test = (rows[known[rows] >= 0] for rows in held_out.values())
    data = (course := Course(train, validation, test, flip=False)).data(photos)
    setup = heads(stages.backbone, data, features[course.all_rows])
    setup = replace(setup, new_network=_starting_at(start, features[train], setup))
    trainer = Trainer(settings, data, device, setup).finish()
    model: Any = setup.as_classifier(trainer.model).cpu()
    trained = model.get_classifier()(features)

    counts = torch.bincount(data.train.labels, minlength=len(CLASSES)).tolist()
    checked = train[known[train] >= 0]
    results = results_of(trainer) | {
        "model_labelled": dict(zip(CLASSES, counts, strict=True)),
        "checked_labels": len(checked),
        "wrong_among_checked": int((photos.labels[checked] != known[checked]).sum()),
    }
    for part, rows in held_out.items():
        if len(rows):
            results[part] = compare_heads(zero_shot[rows], trained[rows], own[rows], CLASSES)

    with (folder := RunFolder(out)).claim():
        save_checkpoint(
            out,
            model,
            class_names=CLASSES,
            preprocessing=setup.preprocessing,
            recipe=settings.to_json(),
            model_args=model_arguments(settings),
        )
        write_json(out / CONFIG, read_config(out) | {"substitute": asdict(substitute())})
        Learnt.of(photos, train, features).save(out)
        write_labels(out / "labels.csv", data.train, trainer.judge_labels())
        _write_table(out / HELD_OUT, photos.take(test if len(test) else validation))
        folder.finish(results, trainer.position.history)
    return results


def _starting_at(weight: Tensor, features: Tensor, setup: Setup) -> Callable[[], nn.Module]:
    """The head that gives `features @ weight.T` from the setup's centred and scaled copy of the training features."""
    assert isinstance(setup.inputs, Tensor)
    centre = features.mean(0)
    scale = (features - centre).norm() / setup.inputs[: len(features)].norm()

    def new_network() -> nn.Module:
        head = setup.new_network()
        head.load_state_dict({"weight": weight * scale, "bias": weight @ centre})
        return head

    return new_network


def _write_table(target: Path, photos: Photos) -> None:
    """In the form that `noisyzoo evaluate --data` reads."""
    assert photos.root
    table = {"path": [photos.root / name for name in photos.names], "label": np.array(CLASSES)[photos.labels.numpy()]}
    write_text(target, pd.DataFrame(table).to_csv(index=False, lineterminator="\n"))
