"""`small_resnet34` against the ResNet-34 of shengliu66/ELR."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from torch import nn

from benchmarks.parity import harness


def theirs(checkout: Path) -> nn.Module:
    return harness.run_script(checkout / "ELR/model/ResNet_Zoo.py").ResNet34()


COMPARISONS = [harness.architecture("small_resnet34", "32 pixels", theirs)]

if __name__ == "__main__":
    harness.main("shengliu66/ELR", COMPARISONS)
