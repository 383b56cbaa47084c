import os
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from noisyzoo.core.steps import QUIET
from noisyzoo.recipes import get_recipe, split_name
from noisyzoo.runs.learning import trainer_for
from noisyzoo.runs.many_runs import run_all
from noisyzoo.runs.plan import Plan, entrants_of
from noisyzoo.runs.run import run
from noisyzoo.runs.source import Source

ROOT = Path(__file__).parents[1]
CPU = torch.device("cpu")
TINY = {"epochs": 8, "subset": 97, "batch_size": 32, "model.width": 4, "precision": "fp32"}
FROZEN = {"protocol": "frozen", "model": "small_cnn", "image_size": 16}


def python(*arguments, cwd=None, **environment):
    environment = os.environ | {"PYTHONPATH": f"{ROOT}{os.pathsep}{ROOT / 'tests'}"} | environment
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=500)


def tiny_trainer(method, device=CPU, **overrides):
    settings = get_recipe(f"{method}_digits", TINY | overrides)
    course = (stages := Source("digits", device=CPU).stages(settings)).course(settings.flip)
    return trainer_for(stages, settings, replace(course, test=course.test[:33]), device)


def finish(trainer):
    return trainer.finish()


def run_recipe(settings, out, *, data_root=None, device="cpu", quiet=False, resume=False):
    return run(Source(settings.dataset, data_root, device, quiet=quiet), settings, out, resume=resume)


def write_image(path, seed, size=32, mode="RGB"):
    path.parent.mkdir(parents=True, exist_ok=True)
    pixels = np.random.default_rng(seed).integers(0, 256, (8, 8, 3), np.uint8)
    Image.fromarray(pixels).resize(size if isinstance(size, tuple) else (size, size)).convert(mode).save(path)


def write_clothing1m(root, annotations="."):
    """Two noisy and one clean image of each class, with the official layout's commas."""
    keys = [f"images/{n % 10}/{n:02}/{n}123,456.jpg" for n in range(42)]
    for n, key in enumerate(keys):
        write_image(root / key, n, (70, 90))
    (root / annotations).mkdir(exist_ok=True)
    lists = {
        "noisy_train_key_list.txt": keys[:28],
        "clean_test_key_list.txt": keys[28:],
        "noisy_label_kv.txt": [f"{key} {n % 14}" for n, key in enumerate(keys)],
        "clean_label_kv.txt": [f"{key} {13 - n % 14}" for n, key in enumerate(keys)],
    }
    for name, lines in lists.items():
        (root / annotations / name).write_text("\n".join(lines) + "\n")
    return keys


def planned(words, overrides=None):
    """The settings of a comparison's rows."""
    entrants = entrants_of(words)
    plan = Plan(entrants, Source(split_name(entrants[0].recipe)[1]), overrides or {})
    return [entry.settings for entry in plan.runs(1)]


def run_each(runs, device):
    tasks = {str(out): partial(run_recipe, settings, out, device=device) for settings, out in runs}
    return [outcome for _, outcome in run_all(tasks, QUIET)]
