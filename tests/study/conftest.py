import pytest

from netsim.study.jobs import Job


@pytest.fixture
def jobs(monkeypatch):
    """The kind of each job that this process performs."""
    kinds, perform = [], Job.perform

    def counted(job, *arguments):
        kinds.append(job.kind)
        return perform(job, *arguments)

    monkeypatch.setattr(Job, "perform", counted)
    return kinds
