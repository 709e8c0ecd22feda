"""From the name of a corpus or a text, which may be a path, a URL or a TFDS data set, to local files."""

from pathlib import Path

from xljax.data import tfds
from xljax.runtime.files import PathLike
from xljax.runtime.remote import input_path


def corpus_folder(name: PathLike, directions: str = "") -> Path:
    return tfds.corpus_folder(str(name), directions) if str(name).startswith(tfds.PREFIX) else input_path(name)


def mono_file(name: str, language: str) -> Path:
    return tfds.mono_file(name, language) if name.startswith(tfds.PREFIX) else input_path(name)
