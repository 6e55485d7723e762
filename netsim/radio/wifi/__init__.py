"""Wi-Fi before a run: its settings, their defaults and checks, and its frames and rates."""
