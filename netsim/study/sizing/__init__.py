"""The least bandwidth, capacity or power with which each scheme meets a requirement."""
