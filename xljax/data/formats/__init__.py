"""Corpora as they are distributed. Each is exported once to a folder of `SPLIT.LANG` files."""

import hashlib
import shutil
import zipfile
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path

from xljax.data.corpus import SPLITS, corpus_files
from xljax.data.exports import exported, write_split
from xljax.data.formats import alt
from xljax.data.formats.discovery import Source, in_folder, named
from xljax.errors import InputError

_CACHE = "corpora"
_EDITION = 2  # raise it when the same files would export differently


def plain_folder(path: Path, directions: str = "", unnamed: str = "train") -> Path:
    """`path` itself if it is one already. Text whose name gives no split is the `unnamed` one."""
    beside = path.parent
    if path.suffix.lower() == ".zip" and path.is_file():
        path = _unzipped(path)
    if not path.is_dir():
        return _converted(path, {unnamed: found}, [], directions) if (found := named(path)) else path
    own = corpus_files(path, (*SPLITS, "mono"))
    if not own and (texts := alt.text_files(path)):
        archive = alt.Archive(texts, beside, directions)
        return exported(_CACHE, "alt", _identity(archive.files, directions), archive.export)
    taken = {split for split, code in own if code != "docids"}
    # Whoever asks for another split than train needs only that, so the folder's other files must not matter.
    if unnamed != "train" and unnamed in taken:
        return path
    if sources := in_folder(path, taken, unnamed):
        sets = filter(Path.is_file, [*path.glob("lexicon.*"), *path.glob("contrastive.*")])
        return _converted(path, sources, [*own.values(), *sets], directions)
    return path


def _converted(path: Path, sources: Mapping[str, Source], kept: list[Path], directions: str) -> Path:
    def export(folder: Path) -> None:
        for split, source in sources.items():
            if not write_split(folder, split, *source.read(source.files, directions)):
                raise InputError(f"{source.files[0]} has no text; remove it or fill it")
        for file in kept:
            if file.name.endswith(".docids.gz"):  # the user's ids replace the exported ones
                (folder / file.stem).unlink(missing_ok=True)
            shutil.copyfile(file, folder / file.name)

    files = [*kept, *(file for source in sources.values() for file in source.files)]
    return exported(_CACHE, path.name[:40], (*sources, _identity(files, directions)), export)


def _identity(files: Iterable[Path], directions: str = "") -> object:
    def digest(path: Path) -> str:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    return _EDITION, directions, [(path.name, digest(path)) for path in files]


def _unzipped(path: Path) -> Path:
    def export(folder: Path) -> None:
        try:
            with zipfile.ZipFile(path) as archive:
                members = [member for member in archive.infolist() if not member.filename.startswith("__MACOSX")]
                if (size := sum(member.file_size for member in members)) > shutil.disk_usage(folder).free / 2:
                    raise InputError(
                        f"{path} unpacks to {size / 1e9:,.1f} GB; set XLJAX_CACHE to a disk with twice that"
                    )
                archive.extractall(folder, members)
        except (zipfile.BadZipFile, zlib.error, RuntimeError) as error:
            raise InputError(f"{path} cannot be unpacked ({error}); fetch it again, or unpack it yourself") from None

    folder = exported(_CACHE, path.name[:40], _identity([path]), export)
    entries = [entry for entry in folder.iterdir() if not entry.name.startswith(".")]
    return entries[0] if len(entries) == 1 and entries[0].is_dir() else folder
