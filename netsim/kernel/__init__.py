"""Simulated time: a SimPy clock, and an asyncio event loop that runs on it."""

from netsim.kernel.clock import Clock, Turn
from netsim.kernel.loop import Loop

__all__ = ["Clock", "Loop", "Turn"]
