"""Finds a prepared data set and reads its records, with neither TensorFlow nor the network."""

import hashlib
import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from xljax.errors import InputError

PREFIX = "tfds:"
TED = "ted_multi_translate"

Record = Mapping[str, Any]  # a `tf.train.Example`'s features, by their flattened names

_FORMAT = "array_record"
_RECORDS_A_READ = 1024
_SPEC = re.compile(r"(\w+)(?:/(\w[\w.+-]*))?")
_VERSION = re.compile(r"\d+\.\d+\.\d+")


class Prepared:
    """The latest prepared version of `tfds:NAME/CONFIG`."""

    def __init__(self, spec: str) -> None:
        if (match := _SPEC.fullmatch(spec.removeprefix(PREFIX))) is None:
            raise InputError(f"{spec}: write {PREFIX}NAME or {PREFIX}NAME/CONFIG, such as {PREFIX}wiki40b/vi")
        try:
            import array_record  # noqa: F401
            import tensorflow_datasets as tfds
            from etils import epath
            from tensorflow_datasets.core.dataset_builder import load_default_config_name
        except ImportError as error:
            raise InputError(f"{spec} needs tensorflow-datasets ({error}); run `pip install 'xljax[tfds]'`") from None

        self.spec, self.name = spec, match[1]
        root = epath.Path(tfds.core.constants.get_default_data_dir()).expanduser() / self.name
        if self.name == TED and match[2] in (None, "plain_text"):
            # Older releases of TFDS gave it this one config, and newer ones refuse the name.
            self.config, places = "", [root / "plain_text", root]
        else:
            self.config = match[2] or load_default_config_name(root) or ""
            places = [root / self.config]
        self._build = f"`tfds build {f'{self.name}/{self.config}'.rstrip('/')} --file_format={_FORMAT}`"

        if not (versions := [version for place in places for version in _versions(place)]):
            others = sorted(path.name for path in _children(root) if _versions(path))
            choice = f", or name a config that is: {', '.join(others)}" if others else ""
            raise InputError(f"{spec} is not prepared in {root.parent}; run {self._build}{choice}")
        self.folder = max(versions, key=lambda path: [int(part) for part in path.name.split(".")])
        try:
            info = tfds.builder_from_directory(self.folder).info
        except Exception as error:  # TFDS passes on whatever its parsers raise
            raise self._unreadable(error) from None
        formats = [kind.value for kind in (info.file_format, *info.alternative_file_formats) if kind]
        if _FORMAT not in formats:
            raise self._rebuild(f"is prepared as {formats[0] if formats else 'tfrecord'}, not {_FORMAT}")
        self.features = info.features
        self.shards: dict[str, list[tuple[Any, int]]] = {}
        for name, split in info.splits.items():
            paths = split.filename_template.replace(filetype_suffix=_FORMAT).sharded_filepaths(split.num_shards)
            self.shards[name] = list(zip(paths, split.shard_lengths, strict=True))

    def _rebuild(self, fault: str) -> InputError:
        return InputError(f"{self.spec} {fault}; remove {self.folder} and run {self._build}")

    def _unreadable(self, error: Exception) -> InputError:
        return self._rebuild(f"cannot be read ({' '.join(str(error).split())[:200]})")

    def fingerprint(self) -> str:
        """Changes when the set is prepared again."""
        try:
            stats = [(os.fspath(path), path.stat()) for shards in self.shards.values() for path, _ in shards]
        except OSError as error:
            raise self._unreadable(error) from None
        info = (self.folder / "dataset_info.json").read_bytes()
        return repr((info, [(path, stat.length, stat.mtime) for path, stat in stats]))

    def records(self, split: str) -> Iterator[Record]:
        """In stored order. TFDS's own decoding, through NumPy, takes several times as long."""
        from array_record.python.array_record_module import ArrayRecordReader
        from tensorflow_datasets.proto.tf_example_generated_pb2 import Example

        for path, count in self.shards[split]:
            try:
                reader = ArrayRecordReader(os.fspath(path))
                try:
                    if reader.num_records() != count:
                        raise RuntimeError(f"{path.name} does not hold {count} records")
                    for start in range(0, count, _RECORDS_A_READ):
                        for raw in reader.read(start, min(start + _RECORDS_A_READ, count)):
                            yield Example.FromString(raw).features.feature
                finally:
                    reader.close()
            except RuntimeError as error:
                raise self._unreadable(error) from None


def stored_places(split: str, count: int) -> np.ndarray:
    """Where TFDS stores rows 0, 1, ... of a split keyed by row number: it sorts by the MD5 of split name and key."""
    digests = (hashlib.md5(f"{split}{row}".encode(), usedforsecurity=False).digest() for row in range(count))
    return np.fromiter(digests, "S16", count).argsort().argsort()


def _children(folder: Any) -> list[Any]:
    return list(folder.iterdir()) if folder.is_dir() else []


def _versions(folder: Any) -> list[Any]:
    return [
        path for path in _children(folder) if _VERSION.fullmatch(path.name) and (path / "dataset_info.json").exists()
    ]
