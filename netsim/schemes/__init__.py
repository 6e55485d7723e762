"""The ways of learning. Each is agents that talk only through the network."""

from typing import Annotated

from pydantic import SerializeAsAny

from netsim.schemes.base import Scheme
from netsim.schemes.d2 import D2
from netsim.schemes.dsgd import BnDsgd, Dsgd, DsgdFt, RepDl
from netsim.schemes.fedbuff import FedBuff
from netsim.schemes.fl import Fl
from netsim.schemes.gatta import CeGatta, Gatta
from netsim.schemes.gt_dsgd import GtDsgd
from netsim.schemes.inl import Inl
from netsim.schemes.local import Local
from netsim.schemes.raw import Raw
from netsim.schemes.sl import Sl
from netsim.schemes.splitfed import SplitFed
from netsim.schemes.thin_gatta import ThinGatta
from netsim.schemes.traffic import Traffic
from netsim.usercode import open_kinds

SCHEMES = (
    *(Inl, Fl, FedBuff, Sl, SplitFed, Gatta, CeGatta, ThinGatta),
    *(Dsgd, DsgdFt, BnDsgd, RepDl, D2, GtDsgd),
    *(Local, Raw, Traffic),
)
AnyScheme = Annotated[SerializeAsAny[Scheme], open_kinds(Scheme, *SCHEMES)]

__all__ = ["SCHEMES", "AnyScheme", "Scheme"]
