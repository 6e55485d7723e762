"""A run: an experiment from the scenario file, bound to the trial that carries it out."""

from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import ValidationError

from netsim.errors import InputError
from netsim.scenario.points import Experiment
from netsim.study.trial import Trial


class Run:
    """Making one validates its settings, and hashes them and the files that they name."""

    def __init__(self, experiment: Experiment) -> None:
        self.experiment = experiment
        scenario = experiment.scenario
        with self.locating():
            self.trial = Trial(scenario, scenario.schemes[0])
            self.id: str = self.trial.run_id
            self.recording_id: str | None = self.trial.recording_id

    @contextmanager
    def locating(self) -> Iterator[None]:
        """Adds the file, the line and the sweep point to an error in the input."""
        try:
            yield
        except (InputError, ValidationError) as error:
            raise self.experiment.located(error) from None
