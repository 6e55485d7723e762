"""Topologies, routes, packets, queues and wired links."""
