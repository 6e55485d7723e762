"""From a source of samples to what each data node holds: splits, views and partitions."""

from netsim.learning.data.pipeline import forget_data, per_node_views, prepare
from netsim.learning.data.samples import Data, Samples
from netsim.learning.data.settings import DataSettings

__all__ = ["Data", "DataSettings", "Samples", "forget_data", "per_node_views", "prepare"]
