"""The `data` block of a scenario."""

from typing import Literal, Self

from pydantic import model_validator

from netsim.errors import InputError
from netsim.learning.data.labels import Task
from netsim.learning.data.partitions import Column, Iid, Partition
from netsim.learning.data.sources import Source
from netsim.learning.data.splits import Limit, Split
from netsim.learning.data.views import Views
from netsim.settings import Count, Settings


class DataSettings(Settings):
    """The samples, and who holds which."""

    source: Source = "digits"
    """A built-in name, a file or folder, or `file.py:function`."""
    task: Task | None = None
    """By default, text and class numbers are classified, and other numbers regressed."""
    split: Split = Split()
    """The samples that are held out for scoring."""
    limit: Limit = Limit()
    """Use only part of the data."""
    downsample: Count = 1
    """Shrink the height and width of images by this factor, averaging their pixels."""
    views: Views | None = None
    """How each sample is seen from several places. By default there is one clean view."""
    layout: Literal["samples", "views"] = "samples"
    """A node holds all views of its share of the `samples`, or one of the `views` of them all."""
    partition: Partition = Iid()
    """How the samples are shared out, in the layout `samples`."""

    @property
    def owner_column(self) -> str | None:
        """The column that says whose each sample is, if the partition needs one."""
        return self.partition.column if isinstance(self.partition, Column) else None

    @model_validator(mode="after")
    def _partition_has_an_effect(self) -> Self:
        if self.layout == "views" and self.partition.kind != "iid":
            raise InputError(
                "in the layout 'views' every node holds all samples, so there is nothing to "
                "partition; remove this key, or use the layout 'samples'",
                ("partition",),
            )
        return self
