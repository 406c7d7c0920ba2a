"""capnet: an image captioner that you can train and run on your own machine.

`__init__.pyi` lists the public names. Each is imported on first use, because torch is slow to load.
"""

import lazy_loader

__version__ = "0.2.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
