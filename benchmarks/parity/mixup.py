"""mixup and `preact_resnet18` against facebookresearch/mixup-cifar10, whose whole `train.py` is run."""

import sys
from functools import partial
from pathlib import Path
from unittest.mock import Mock

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))


from benchmarks.parity import harness
from benchmarks.parity.harness import Comparison, Data, Loader, Loop, Trace

DATA, EPOCHS = Data(), 4


def theirs(alpha: float, checkout: Path) -> Trace:
    loader = Loader(DATA, lambda epoch, indices: (DATA.view(epoch)[indices], DATA.labels[indices]))
    modules: dict[str, dict] = {
        "models": {"ResNet18": harness.tiny_network},
        "utils": {"progress_bar": lambda *_: None},
    }
    replace = {"datasets": Mock(CIFAR10=lambda **_: DATA), "trainloader": loader, "test": lambda epoch: (0, 0)}
    with harness.backward_losses() as losses:
        script = harness.run_script(
            checkout / "train.py", f"--epoch {EPOCHS} --alpha {alpha}", modules=modules, replace=replace
        )
    return {"losses": losses, "weights": harness.weights_of(script.net)}


COMPARISONS = [
    Comparison(
        "mixup",
        f"alpha {alpha}",
        Loop("mixup", {"mixup_alpha": alpha}, EPOCHS, DATA, harness.sgd(0.1, weight_decay=1e-4)),
        partial(theirs, alpha),
    )
    for alpha in (1.0, 8.0)
]
COMPARISONS.append(
    harness.architecture(
        "preact_resnet18", "32 pixels", lambda checkout: harness.run_script(checkout / "models/resnet.py").ResNet18()
    )
)

if __name__ == "__main__":
    harness.main("facebookresearch/mixup-cifar10", COMPARISONS)
