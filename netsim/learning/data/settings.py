"""The `data` block of a scenario."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from netsim.errors import InputError
from netsim.learning.data.channels import Channels
from netsim.learning.data.labels import Task
from netsim.learning.data.missing import Missing
from netsim.learning.data.partitions import Column, Dirichlet, Iid, Labels
from netsim.learning.data.skew import Features
from netsim.learning.data.sources import Source, Synthetic
from netsim.learning.data.sources.named import PUBLISHED
from netsim.learning.data.splits import Limit, Split
from netsim.learning.data.views import Views
from netsim.settings import ONE_OR_MORE, Count, NodeName, Settings, kinds

Partition = Annotated[
    Iid | Labels | Dirichlet | Column | Features, kinds(Iid, Labels, Dirichlet, Column, Features)
]
Names = Annotated[tuple[NodeName, ...], ONE_OR_MORE]
_TABLE_KEYS = ("label", "columns", "ignore", "categorical", "decimal", "encoding")


class DataSettings(Settings):
    """The samples, and who holds which."""

    source: Source = "digits"
    """A built-in name, a file or folder, or `file.py:function`."""
    label: Names = ()
    """The column of a table to predict, or several for regression. By default `label`."""
    columns: Count | Annotated[tuple[NodeName, ...], Field(min_length=2)] | None = None
    """For a text table with no header: its columns' names, or their count to number them from 0."""
    ignore: Names = ()
    """Columns of a table that are not features: names, prefixes or patterns."""
    categorical: Names = ()
    """Feature columns that hold categories, as text or as codes. Each is one-hot encoded."""
    missing: Literal["refuse", "drop"] | Missing = "refuse"
    """What becomes of samples that lack a value: they are refused, left out, or filled."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark of a text table, if its numbers do not show it."""
    encoding: str = "utf-8"
    """The encoding of a text table."""
    task: Task | None = None
    """By default, text and class numbers are classified, and other numbers regressed."""
    split: Split = Split()
    """The samples that are held out for scoring."""
    limit: Limit = Limit()
    """Use only part of the data."""
    downsample: Count = 1
    """Shrink the height and width of images by this factor, averaging their pixels."""
    channels: Channels | None = None
    """In samples with two axes, the axis of a sensor window's channels, or `none` for a grey
    image. By default the values show it."""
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

    @property
    def is_skewed(self) -> bool:
        """Whether the nodes' samples come from different distributions."""
        return self.partition.kind != "iid"

    @property
    def gaps(self) -> Missing:
        """`missing` in full."""
        return Missing(fill=self.missing) if isinstance(self.missing, str) else self.missing

    @property
    def label_columns(self) -> tuple[str, ...]:
        """`label`, or its default."""
        return self.label or ("label",)

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str) -> str:
        try:
            "".encode(encoding)
        except LookupError:
            raise ValueError(f"found {encoding!r}, expected utf-8, cp1252 or the like") from None
        return encoding

    @model_validator(mode="after")
    def _table_keys_have_a_table(self) -> Self:
        in_file = isinstance(self.source, Path) and self.source.suffix.lower() != ".npz"
        if not (in_file or (isinstance(self.source, str) and self.source in PUBLISHED)):
            for key in _TABLE_KEYS:
                if getattr(self, key) != type(self).model_fields[key].default:
                    raise InputError("applies to tables, and the source is not one", (key,))
        return self

    @model_validator(mode="after")
    def _source_can_lack_values(self) -> Self:
        if self.missing != "refuse" and (
            self.source == "digits" or isinstance(self.source, Synthetic)
        ):
            raise InputError(
                "applies to files and functions, and the source is neither", ("missing",)
            )
        return self

    @model_validator(mode="after")
    def _partition_has_an_effect(self) -> Self:
        if self.layout == "views" and self.partition.kind != "iid":
            raise InputError(
                "in the layout 'views' every node holds all samples, so there is nothing to "
                "partition; remove this key, or use the layout 'samples'",
                ("partition",),
            )
        return self
