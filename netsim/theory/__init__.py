"""The formulas and bounds of Moldoveanu and Zaidi's in-network learning paper, in bits."""

from netsim.theory.bandwidth import fl_bits, inl_bits, sl_bits
from netsim.theory.gaussian import OperatingPoint, hop_weighted_optimum, relevance, star_optimum
from netsim.theory.region import achievable_relevance, cut_set_relevance

__all__ = [
    "OperatingPoint",
    "achievable_relevance",
    "cut_set_relevance",
    "fl_bits",
    "hop_weighted_optimum",
    "inl_bits",
    "relevance",
    "sl_bits",
    "star_optimum",
]
