"""How long a run goes on, and where it is scored."""

from dataclasses import dataclass

from netsim.learning.settings import Target


@dataclass(frozen=True)
class RunLength:
    """How long a run goes on, as far as that does not depend on time."""

    rounds: int = 1
    score_every_rounds: int = 1
    stop_at: Target | None = None
    stop_bits: float | None = None

    def scores_at(self, progress: float) -> bool:
        """Whether the checkpoints at `progress` are scored."""
        is_skipped = progress % 1 == 0 and progress % self.score_every_rounds != 0
        return progress == self.rounds or (progress < self.rounds and not is_skipped)
