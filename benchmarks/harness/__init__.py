"""What a suite declares. The modules beside this one run it, keep its figures and print them.

Peers' environments import this package too, so it needs nothing but the standard library.
"""

from benchmarks.harness.cases import AtMost, Case, Contender, Faster, Group

__all__ = ["AtMost", "Case", "Contender", "Faster", "Group"]
