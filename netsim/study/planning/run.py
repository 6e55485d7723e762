"""A run: an experiment from the scenario file, bound to the trial that carries it out."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import ValidationError

from netsim.errors import InputError
from netsim.scenario.points import Experiment, experiments
from netsim.scenario.validate import located
from netsim.settings import content_digest
from netsim.study.trials.hashing import hashes
from netsim.study.trials.inputs import inputs_of
from netsim.study.trials.trial import Trial
from netsim.study.trials.validation import check, check_huge_network
from netsim.usercode import Code


class Run:
    """Making one validates its settings, and hashes them and the files that they name."""

    def __init__(self, experiment: Experiment) -> None:
        self.experiment = experiment
        scenario = experiment.scenario
        inputs = list(inputs_of(scenario))
        self.code = [code for code in inputs if isinstance(code, Code)]
        source = scenario.data.source if scenario.data else None
        self.data_function = source if isinstance(source, Code) else None
        with self.locating():
            self.files = {path: content_digest(path) for path in inputs if isinstance(path, Path)}
            self.trial = Trial(scenario, scenario.schemes[0])
            check_huge_network(self.trial)
            hashed = hashes(self.trial)
        self.id, self.training_id, self.recording_id = hashed.run, hashed.training, hashed.recording

    @property
    def versions(self) -> dict[str, str]:
        """Those of the libraries that the user's code brings in."""
        hashed = [code for code in self.code if code is not self.data_function]
        return {name: version for code in hashed for name, version in code.versions.items()}

    def require_unchanged_files(self) -> None:
        """A result must not be kept under the hash of files other than those that it read."""
        for path, digest in self.files.items():
            if not path.exists() or content_digest(path) != digest:
                message = "changed while the study was running; run the same command again"
                raise InputError(message, place=str(path))

    @contextmanager
    def locating(self) -> Iterator[None]:
        """Adds the file, the line and the sweep point if it matters, to an error in the input."""
        try:
            yield
        except (InputError, ValidationError) as error:
            if self._spans_the_sweep(error):
                raise located(error, self.experiment.tree) from None
            raise self.experiment.located(error) from None

    def _spans_the_sweep(self, error: Exception) -> bool:
        """Whether this is the first point, and the last, where every key differs, fails alike."""
        first = self.experiment
        if not first.choices or first.own or any(choice.position for choice in first.choices):
            return False
        try:
            *_, last = (e for e in experiments(first.source) if e.position == first.position)
            trial = Trial(last.scenario, last.scenario.schemes[0])
            check_huge_network(trial)
            check(trial)
        except (InputError, ValidationError) as other:
            return str(other) == str(error)
        return False
