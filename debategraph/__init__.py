"""Argument graphs and embeddings of comments and participants, from Reddit-style dumps.

Names load on first use, so that reading a dump never imports torch.
"""

import lazy_loader

__version__ = "0.3.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
