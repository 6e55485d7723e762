from .agents import Node as Node
from .agents import Team as Team
from .errors import InputError as InputError
from .results import Results as Results
from .results import load as load
from .schemes import Scheme as Scheme
from .study.models import load_models as load_models
from .study.study import run as run
