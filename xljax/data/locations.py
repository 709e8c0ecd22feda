"""From the name of a corpus or a text, which may be a path, a URL or a TFDS data set, to local files."""

from pathlib import Path

from xljax.data import tfds
from xljax.data.formats import plain_folder
from xljax.runtime.files import PathLike
from xljax.runtime.remote import input_path


def corpus_folder(name: PathLike, directions: str = "", unnamed: str = "train") -> Path:
    """A folder of `SPLIT.LANG` files. Text whose name gives no split is the `unnamed` one."""
    if str(name).startswith(tfds.PREFIX):
        return tfds.corpus_folder(str(name), directions)
    return plain_folder(input_path(name), directions, unnamed)


def mono_file(name: str, language: str) -> Path:
    return tfds.mono_file(name, language) if name.startswith(tfds.PREFIX) else input_path(name)
