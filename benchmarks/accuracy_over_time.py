"""Draw test accuracy against training time: `python benchmarks/accuracy_over_time.py OUT.png TITLE RUN...`."""

import argparse
import sys
from itertools import accumulate
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from noisyzoo.reports.figures import new_figure, save_figure
from noisyzoo.runs.folder import RunFolder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("title")
    parser.add_argument("runs", nargs="+", type=Path)
    asked = parser.parse_args()
    figure, (panel,) = new_figure(width=7, height=3.6)
    for run in map(RunFolder, asked.runs):
        history = run.history()
        seconds = [*accumulate(line["seconds"] for line in history)]
        label = f"{run.results()['recipe'].rpartition('_')[0]}: {history[-1]['test_accuracy']:.1f}%"
        panel.plot(seconds, [line["test_accuracy"] for line in history], label=label)
    panel.set(xlabel="Training time (s)", ylabel="Test accuracy (%)", title=asked.title)
    panel.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
    save_figure(figure, asked.out)


if __name__ == "__main__":
    main()
