"""One offline, interactive page that says which scheme wins, where, and by how much."""

from netsim.results.report.page import write_report

__all__ = ["write_report"]
