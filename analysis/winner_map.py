"""Draws docs/figures/winner-map.png from the shipped capacity-by-topology study."""

from pathlib import Path

import netsim

if __name__ == "__main__":
    results = netsim.run("capacity-by-topology", out="out/capacity-by-topology")
    print(*results.answer(), sep="\n")
    figure = results.plot_winners("capacity", "topology")
    figure.savefig(Path(__file__).parents[1] / "docs" / "figures" / "winner-map.png", dpi=200)
