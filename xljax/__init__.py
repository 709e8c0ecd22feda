"""Translation where parallel text is scarce, on JAX and Flax."""

from typing import TYPE_CHECKING, Any

from xljax.errors import InputError

if TYPE_CHECKING:
    from xljax.serving.translator import Translator

__version__ = "0.1.0"
__all__ = ["InputError", "Translator", "__version__"]


def __getattr__(name: str) -> Any:
    # Lazy, so that `import xljax` and `xljax --help` don't wait for JAX.
    if name == "Translator":
        from xljax.serving.translator import Translator

        return Translator
    raise AttributeError(f"module 'xljax' has no attribute {name!r}")
