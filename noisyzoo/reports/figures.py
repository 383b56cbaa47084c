from pathlib import Path
from typing import TYPE_CHECKING, Any

from noisyzoo.core.files import atomic_path

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def new_figure(columns: int = 1, width: float = 5.0, height: float = 3.8) -> tuple["Figure", list[Any]]:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(width * columns, height), layout="constrained")
    panels = list(figure.subplots(1, columns, squeeze=False)[0])
    for panel in panels:
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(alpha=0.25)
        panel.set_axisbelow(True)
    return figure, panels


def save_figure(figure: "Figure", target: Path) -> None:
    with atomic_path(target) as partial:
        figure.savefig(partial, dpi=120)


def literal(text: str) -> str:
    """Keep matplotlib from reading a user's text as mathematics."""
    return text.replace("$", r"\$")
