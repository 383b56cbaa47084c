"""ANL against Virusdoll/Active-Negative-Loss: its `Trainer`, with the loss and the optimiser of its configs."""

import sys
from functools import partial
from pathlib import Path
from unittest.mock import Mock

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

import json

from benchmarks.parity import harness
from benchmarks.parity.active_passive import DATA, EPOCHS, loader_for, loop_for
from benchmarks.parity.harness import Comparison, Trace
from noisyzoo.recipes import get_recipe


def ours(loss: str, dataset: str) -> Trace:
    loop = loop_for(loss, dataset)
    loop.settings_at = lambda epoch: {"weight_decay": get_recipe(f"anl_ce_{dataset}").weight_decay}
    return loop()


def theirs(loss: str, dataset: str, checkout: Path) -> Trace:
    config = json.loads((checkout / f"config/{dataset}_anl_ce.json").read_text("utf-8"))
    losses_file, utils, trainers = (
        harness.run_script(checkout / f"{name}.py") for name in ("loss", "utils", "trainer")
    )
    network = harness.tiny_network(num_classes := config["dataset"]["num_classes"])
    criterion = getattr(losses_file, loss)(num_classes, config["loss"])
    optimizer = utils.get_optimizer("sgd", network.parameters(), config["optim"])
    trainer = trainers.Trainer(
        loader_for(dataset), Mock(), None, "cpu", loss == "anl_ce", config["optim"]["grad_bound"]
    )
    with harness.backward_losses() as losses:
        for epoch in range(EPOCHS):
            trainer.train(network, optimizer, criterion, epoch)
    return {"losses": losses, "weights": harness.weights_of(network)}


COMPARISONS = [
    Comparison(loss, dataset, partial(ours, loss, dataset), partial(theirs, loss, dataset))
    for loss in ("anl_ce", "nnce")
    for dataset in DATA
]

if __name__ == "__main__":
    harness.main("Virusdoll/Active-Negative-Loss", COMPARISONS)
