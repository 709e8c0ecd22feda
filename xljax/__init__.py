"""Translation where parallel text is scarce, on JAX and Flax."""

import importlib
from typing import TYPE_CHECKING, Any

from xljax.errors import InputError

if TYPE_CHECKING:
    from xljax.embeddings.shared_space import SharedSpace
    from xljax.evaluation.bli import bli
    from xljax.serving.translator import Translator
    from xljax.training.embed import embed

__version__ = "0.1.0"
__all__ = ["InputError", "SharedSpace", "Translator", "__version__", "bli", "embed"]

_HOMES = {
    "SharedSpace": "embeddings.shared_space",
    "Translator": "serving.translator",
    "bli": "evaluation.bli",
    "embed": "training.embed",
}


def __getattr__(name: str) -> Any:
    # Lazy, so that `import xljax` and `xljax --help` don't wait for JAX.
    if name in _HOMES:
        return getattr(importlib.import_module(f"xljax.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'xljax' has no attribute {name!r}")
