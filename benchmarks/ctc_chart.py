"""The README's chart."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ctc_batch import SHAPES

OURS, OURS_RAGGED, PEERS = "#1f6feb", "#8fb8f5", "#c2571a"


class Row(NamedTuple):
    name: str
    speedup: float
    our_error: float
    peer_error: float


def draw(full: Sequence[Row], ragged: Sequence[Row], machine: str, has_optax: bool, path: Path) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    matplotlib.rcParams.update(
        {"svg.fonttype": "none", "svg.hashsalt": "ndrt", "axes.spines.top": False, "axes.spines.right": False}
    )
    figure = Figure(figsize=(9, 4), layout="constrained")
    speed, accuracy = figure.subplots(1, 2, sharey=True, width_ratios=[3, 2])
    places = range(len(full))
    for rows, offset, color, label in ((full, -0.2, OURS, "Full lengths"), (ragged, 0.2, OURS_RAGGED, "Ragged")):
        bars = speed.barh(
            [place + offset for place in places], [row.speedup for row in rows], 0.38, color=color, label=label
        )
        speed.bar_label(bars, fmt="%.1fx", padding=3, fontsize=9)
    speed.set_yticks(
        places, ["{}\nT {}, N {}, C {}, L {}".format(row.name, *SHAPES[row.name]) for row in full], fontsize=9
    )
    speed.invert_yaxis()
    speed.margins(x=0.12)
    speed.set_title("The fused op over the fastest peer, in GPU time", fontsize=11)
    accuracy.semilogx([row.our_error for row in full], places, "o", color=OURS, label="ndrt")
    accuracy.semilogx([row.peer_error for row in full], places, "s", color=PEERS, label="The most accurate peer")
    accuracy.set_title("Gradient error, against float64", fontsize=11)
    accuracy.grid(axis="y", alpha=0.3)
    for axes in (speed, accuracy):
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.07), ncols=2, frameon=False, fontsize=9)
    peers = "PyTorch, cuDNN and Optax" if has_optax else "PyTorch and cuDNN"
    figure.suptitle(f"CTC from float32 logits to loss and gradient, beside {peers}", fontweight="bold")
    figure.supxlabel(f"{machine}. Random logits and labels.", fontsize=9)
    figure.savefig(path, metadata={"Date": None})
