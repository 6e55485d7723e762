"""IEEE 802.11: nodes that contend for one channel, frame by frame."""

from netsim.network.media.wifi.medium import WifiMedium

__all__ = ["WifiMedium"]
