"""The bits that one epoch of training exchanges: Table I of Moldoveanu and Zaidi.

The formulas count payload only, and leave out labels. The paper's symbols are N (`parameters`),
J (`nodes`), p (`width`), q (`samples`), eta (`client_share`) and s (`value_bits`).
"""


def fl_bits(*, parameters: int, nodes: int, value_bits: int = 32) -> int:
    """2 N J s: each node downloads and uploads the whole model."""
    return 2 * parameters * nodes * value_bits


def sl_bits(
    *,
    parameters: int,
    nodes: int,
    width: int,
    samples: int,
    client_share: float,
    value_bits: int = 32,
) -> int:
    """(2 p q + eta N J) s: activations and errors at the cut, and J hand-offs of the client's part.

    `width` is that of the cut, and `samples` counts the samples of all nodes together.
    """
    return 2 * width * samples * value_bits + round(client_share * parameters * nodes * value_bits)


def inl_bits(*, nodes: int, width: int, samples: int, value_bits: int = 32) -> int:
    """2 p q s / J: each node's p / J activations go forward, and their errors come back.

    `width` is that of the decoder's input. `samples` counts each node's view of a sample
    separately, so n samples that all J nodes observe make q = n J.
    """
    return round(2 * width * samples * value_bits / nodes)
