"""Fetching a file, and checking it."""

import hashlib
import http.client
import os
import shutil
import ssl
import urllib.error
import urllib.parse
import urllib.request
import uuid
import warnings
from pathlib import Path

from .. import _core, error
from .._text_files import PathLike

_PATIENCE_SECONDS = 60


def check_sha1(filename: PathLike, sha1_hash: str) -> bool:
    """Whether the file has that SHA-1, in hexadecimal."""
    digest = hashlib.sha1(usedforsecurity=False)
    with Path(filename).open("rb") as file:
        while piece := file.read(1 << 20):
            digest.update(piece)
    return digest.hexdigest() == sha1_hash.lower()


def _fetch(url: str, target: Path, sha1_hash: str | None, context: ssl.SSLContext | None) -> None:
    """The target is replaced only by a whole file that has the right hash."""
    partial = target.with_name(f".{uuid.uuid4().hex}.partial")
    request = urllib.request.Request(
        urllib.parse.quote(url, safe="%/:=&?~#+!$,;'@()*[]"), headers={"User-Agent": f"ndrt/{_core.version}"}
    )
    try:
        with urllib.request.urlopen(request, timeout=_PATIENCE_SECONDS, context=context) as response:
            with partial.open("wb") as file:
                shutil.copyfileobj(response, file)
            if response.length:
                raise ConnectionError(f"the connection ended {response.length} bytes early")
        if sha1_hash and not check_sha1(partial, sha1_hash):
            raise ConnectionError(f"its content does not have the SHA-1 hash {sha1_hash}")
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def download(
    url: str,
    path: PathLike | None = None,
    overwrite: bool = False,
    sha1_hash: str | None = None,
    retries: int = 5,
    verify_ssl: bool = True,
) -> str:
    """Fetches an HTTP or HTTPS address to a file, or into a folder, and returns the file's name.

    A file that is there already is kept, unless `overwrite` is set or it lacks the hash. `retries` counts all attempts.
    """
    parts = urllib.parse.urlsplit(url)
    if parts.scheme not in ("http", "https") or retries < 0:
        raise error.ValueError(f"download: expected an http or https address and 0 or more retries, got {url!r}")
    # Not with Path, which would change the caller's spelling.
    name = "" if path is None else os.path.expanduser(path)  # noqa: PTH111
    if not name or name.endswith("/") or Path(name).is_dir():
        last = parts.path.rpartition("/")[2]
        if last in ("", ".", ".."):
            raise error.ValueError(f"download: {url!r} does not end in a file's name; pass one as `path`")
        name = os.path.join(name, last)  # noqa: PTH118
    context = None
    if not verify_ssl:
        warnings.warn("Unverified HTTPS request: with verify_ssl=False, anyone on the way can change it", stacklevel=2)
        context = ssl._create_unverified_context()
    target = Path(name)
    if not overwrite and target.exists() and (not sha1_hash or check_sha1(target, sha1_hash)):
        return name
    target.parent.mkdir(parents=True, exist_ok=True)
    print(f"Downloading {name} from {url}...")
    while True:
        try:
            _fetch(url, target, sha1_hash, context)
            return name
        except (OSError, http.client.HTTPException) as cause:
            retries -= 1
            is_final = isinstance(cause, urllib.error.HTTPError) and cause.code < 500 and cause.code not in (408, 429)
            if retries <= 0 or is_final:
                raise error.OSError(f"cannot download {url}: {cause}") from cause
