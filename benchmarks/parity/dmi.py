"""DMI against Newbeeer/L_DMI: the `train` of `CE.py`, and then that of `DMI.py`."""

import sys
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))


from benchmarks.parity import harness
from benchmarks.parity.harness import Comparison, Data, Loader, Loop, Trace

WARMUP, EPOCHS = 4, 7
RATES = [0.1] * WARMUP + [1e-3] * (EPOCHS - WARMUP)  # at their 1e-6, a wrong gradient would not show


def ours(data: Data) -> Trace:
    optimizer = harness.sgd(RATES[0], weight_decay=1e-4)
    return Loop("dmi", {"warmup": WARMUP}, EPOCHS, data, optimizer, lambda epoch: {"lr": RATES[epoch]})()


def theirs(data: Data, checkout: Path) -> Trace:
    network = harness.tiny_network()
    optimizer = harness.sgd(RATES[0], weight_decay=1e-4)(network.parameters())
    loader = Loader(data, lambda epoch, indices: (indices, data.view(epoch)[indices], data.labels[indices]))
    modules = {"dataset": {"batch_size": data.batch_size, "test_loader_": None}}
    ce, dmi = (
        harness.run_script(checkout / "CIFAR-10" / name, modules=modules, until="if __name__")
        for name in ("CE.py", "DMI.py")
    )
    with harness.backward_losses() as losses:
        for epoch, rate in enumerate(RATES):
            optimizer.param_groups[0]["lr"] = rate
            if epoch < WARMUP:
                ce.train(loader, network, optimizer)
            else:
                dmi.train(loader, network, optimizer, dmi.DMI_loss)
    return {"losses": losses, "weights": harness.weights_of(network)}


# In the small batches, the determinant is near `eps`, or is zero because a class is missing.
CASES = {"large batches": Data(400, batch_size=200), "small batches": Data(200, batch_size=25)}
COMPARISONS = [Comparison("dmi", case, partial(ours, data), partial(theirs, data)) for case, data in CASES.items()]

if __name__ == "__main__":
    harness.main("Newbeeer/L_DMI", COMPARISONS)
