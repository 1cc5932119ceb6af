"""From a path to the files that it holds: itself, or what a .gz or .zip expands to."""

import gzip
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from tempfile import SpooledTemporaryFile
from typing import IO, cast

from isal import igzip, isal_zlib  # inflates 2 to 3 times as fast as zlib

from monitor.errors import InputError
from monitor.sources import limits

GZIP_MAGIC = b"\x1f\x8b"
ZIP_MAGIC = b"PK\x03\x04"
WORKBOOK_PARTS = {"[Content_Types].xml", "mimetype"}  # Office Open XML, OpenDocument
COPY_BYTES = 2**20
SPOOL_BYTES = 32 * 2**20
DAMAGE = (
    EOFError,
    zlib.error,
    cast("type[Exception]", isal_zlib.error),  # its stub declares an instance
    lzma.LZMAError,
    gzip.BadGzipFile,
    zipfile.BadZipFile,
)
EXPANDED = "bytes when expanded"


@dataclass(frozen=True, kw_only=True)
class Member:
    name: str
    stream: IO[bytes]
    place: str = ""  # how messages name it within an archive

    @property
    def stem(self) -> str:
        return PurePosixPath(self.name).stem


def members(path: Path) -> Iterator[Member]:
    """Each is open until the next is asked for. The content tells the format, not the name."""
    with path.open("rb") as stream:
        size = path.stat().st_size
        limits.refuse_past(limits.MAX_BYTES, size, "bytes")
        limit = limits.expansion_limit(size)
        try:
            yield from _unpacked(path, stream, limit)
        except DAMAGE as error:
            raise InputError(f"the archive is damaged or cut short ({error})") from error


def peek(stream: IO[bytes], size: int) -> bytes:
    stream.seek(0)
    start = stream.read(size)
    stream.seek(0)
    return start


def _unpacked(path: Path, stream: IO[bytes], limit: int) -> Iterator[Member]:
    magic = peek(stream, 4)
    if magic.startswith(GZIP_MAGIC):
        name = path.stem if path.suffix.lower() == ".gz" else path.name
        with _expanded(igzip.IGzipFile(fileobj=stream), limit) as content:
            yield Member(name=name, stream=content)
    elif magic == ZIP_MAGIC:
        yield from _zipped(path, stream, limit)
    else:
        yield Member(name=path.name, stream=stream)


def _zipped(path: Path, stream: IO[bytes], limit: int) -> Iterator[Member]:
    archive = zipfile.ZipFile(stream)
    entries = archive.infolist()
    limits.refuse_past(limits.MAX_MEMBERS, len(entries), "files in one archive")
    limits.refuse_past(limit, sum(entry.file_size for entry in entries), EXPANDED)
    if WORKBOOK_PARTS.intersection(archive.namelist()):
        yield Member(name=path.name, stream=stream)
        return
    for entry in filter(_is_visible_file, entries):
        if entry.flag_bits & 1:
            raise InputError(f"{entry.filename} is protected by a password: unpack it first")
        with _expanded(archive.open(entry), limit) as content:
            yield Member(name=entry.filename, stream=content, place=entry.filename)


def _is_visible_file(entry: zipfile.ZipInfo) -> bool:
    parts = PurePosixPath(entry.filename).parts
    is_hidden = any(part.startswith((".", "~$", "__MACOSX")) for part in parts)
    return not is_hidden and not entry.filename.endswith("/")


@contextmanager
def _expanded(packed: IO[bytes] | gzip.GzipFile, limit: int) -> Iterator[IO[bytes]]:
    """Expanding it all first checks the archive's checksum before any row is believed."""
    with packed, SpooledTemporaryFile(SPOOL_BYTES) as content:
        while block := packed.read(COPY_BYTES):
            content.write(block)
            limits.refuse_past(limit, content.tell(), EXPANDED)
        yield content
