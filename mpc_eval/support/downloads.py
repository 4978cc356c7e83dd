"""The cache folder, and fetching a file that the user named into it."""

import os
from pathlib import Path

from mpc_eval.support.errors import InputError
from mpc_eval.support.files import atomic_write
from mpc_eval.support.progress import progress_bar


def cache_dir() -> Path:
    """``MPC_EVAL_CACHE``, or the platform's cache folder for this user."""
    from platformdirs import user_cache_path

    return Path(os.environ.get("MPC_EVAL_CACHE") or user_cache_path("mpc-eval"))


def download(url: str, path: Path) -> Path:
    """Fetch ``url`` to ``path`` unless it is there already. A broken transfer leaves nothing behind."""
    from http.client import HTTPException
    from urllib.request import urlopen

    if path.exists():
        return path
    with atomic_write(path) as stream:
        try:
            with urlopen(url, timeout=30) as response:
                size = int(response.headers.get("Content-Length", 0))
                with progress_bar(f"Downloading {path.name}", size or None) as advance:
                    while chunk := response.read(1 << 20):
                        advance(stream.write(chunk))
            if stream.tell() < size:
                raise HTTPException(f"received {stream.tell():,} of {size:,} bytes")
        except (OSError, HTTPException) as error:
            raise InputError(f"cannot download {url}: {error}. Try again, or save it as {path}") from error
    return path
