"""Data, models, codecs, training and scoring. Nothing here knows about time.

The names load on first use, so that reading a scenario or replaying a run never imports torch.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
