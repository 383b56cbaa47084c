"""JoCoR and `cnn7` against hongxin001/JoCoR, whose whole `main.py` is run."""

import sys
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))


from benchmarks.parity import harness
from benchmarks.parity.coteaching import DATA, EPOCHS, adam, run_main
from benchmarks.parity.harness import Comparison, Loop, Trace
from noisyzoo.recipes import get_recipe


def ours(noise: str) -> Trace:
    options = get_recipe("jocor_cifar10", {"noise": noise}).options
    unscaled = {name: value for name, value in options.items() if name != "ramp"}
    return Loop("jocor", unscaled, EPOCHS, DATA, adam, selections=True)()


def theirs(noise: str, agreement: float, checkout: Path) -> Trace:
    kind, rate = noise.split(":")
    return run_main(checkout, f"--noise_type {kind} --noise_rate {rate} --co_lambda {agreement}", "model.cnn", 1)


README_AGREEMENT = {"symmetric:0.5": 0.9, "symmetric:0.8": 0.65, "asymmetric:0.4": 0.9}
COMPARISONS = [
    *(
        Comparison("jocor", noise, partial(ours, noise), partial(theirs, noise, agreement))
        for noise, agreement in README_AGREEMENT.items()
    ),
    harness.architecture("cnn7", "32 pixels", lambda checkout: harness.run_script(checkout / "model/cnn.py").CNN()),
]

if __name__ == "__main__":
    harness.main("hongxin001/JoCoR", COMPARISONS)
