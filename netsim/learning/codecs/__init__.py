"""Codecs turn arrays into real bytes and back. A message is charged for the bytes."""

from typing import Annotated

from pydantic import SerializeAsAny

from netsim.learning.codecs.base import Codec, Coder, StatelessCodec
from netsim.learning.codecs.entropy import Entropy
from netsim.learning.codecs.floats import BFloat16, Float16, Float32
from netsim.learning.codecs.top_k import TopK
from netsim.learning.codecs.uniform import Stochastic, Uniform
from netsim.usercode import open_kinds

CODECS = (Float32, Float16, BFloat16, Uniform, Stochastic, TopK, Entropy)
AnyCodec = Annotated[SerializeAsAny[Codec], open_kinds(Codec, *CODECS)]

__all__ = ["CODECS", "AnyCodec", "Codec", "Coder", "Entropy", "Float32", "StatelessCodec"]
