from .errors import InputError as InputError
from .results import Results as Results
from .results import load as load
from .study.study import run as run
