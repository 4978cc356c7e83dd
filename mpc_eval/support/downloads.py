"""The cache folder, and fetching a file that the user named into it."""

import hashlib
import os
import traceback
from pathlib import Path

from mpc_eval.support.errors import InputError
from mpc_eval.support.files import atomic_write
from mpc_eval.support.progress import progress_bar


def cache_dir() -> Path:
    """``MPC_EVAL_CACHE``, or the platform's cache folder for this user."""
    from platformdirs import user_cache_path

    return Path(os.environ.get("MPC_EVAL_CACHE") or user_cache_path("mpc-eval"))


def download(url: str, path: Path, checksum: str | None = None) -> Path:
    """Fetch ``url`` to ``path`` unless it is there already. A failed transfer leaves no file.

    ``checksum`` is the publisher's, as in ``md5:9e10...``.
    """
    from http.client import HTTPException
    from urllib.request import urlopen

    if path.exists():
        return path
    algorithm, _, expected = (checksum or "sha256:").partition(":")
    digest = hashlib.new(algorithm, usedforsecurity=False)
    with atomic_write(path) as stream:
        try:
            with urlopen(url, timeout=30) as response:
                size = int(response.headers.get("Content-Length", 0))
                with progress_bar(f"Downloading {path.name}", size or None) as advance:
                    while chunk := response.read(1 << 20):
                        digest.update(chunk)
                        advance(stream.write(chunk))
            if stream.tell() < size:
                raise HTTPException(f"received {stream.tell():,} of {size:,} bytes")
            if expected and digest.hexdigest() != expected:
                raise HTTPException(
                    f"its {algorithm} checksum is {digest.hexdigest()}, not the published {expected}"
                )
        except (OSError, HTTPException) as error:
            hint = certificate_hint(error) or "Try again"
            raise InputError(f"cannot download {url}: {error}. {hint}, or save it as {path}") from error
    return path


def certificate_hint(error: BaseException) -> str | None:
    """Advice for the user, if ``error`` was caused by a server's certificate that Python does not trust."""
    if "CERTIFICATE_VERIFY_FAILED" not in "".join(traceback.format_exception(error)):
        return None
    return (
        "Set SSL_CERT_FILE to a file of trusted certificates (your proxy's, or see `python -m certifi`); "
        "with python.org's Python on macOS, run its Install Certificates.command"
    )
