"""The names that DP-SGD uses from Opacus, imported without changing the logging configuration.

Importing Opacus calls `logging.basicConfig`, which would print the INFO messages of every library. That call does
nothing while the root logger has a handler.
"""

import logging

_handler = logging.NullHandler()
logging.root.addHandler(_handler)
try:
    from opacus.accountants.utils import get_noise_multiplier
    from opacus.grad_sample import GradSampleModule
    from opacus.utils.tensor_utils import unfold2d
finally:
    logging.root.removeHandler(_handler)

__all__ = ["GradSampleModule", "get_noise_multiplier", "unfold2d"]
