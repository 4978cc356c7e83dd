"""The answers of an unfinished prediction file, which are saved as they arrive so that a run can resume."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout

from mpc_eval import InputError
from mpc_eval.support.files import atomic_write
from reference_models.rows import Row

Outputs = list[tuple[int, Row]]
"""The model's fields for some examples, each with the example's number."""


class Journal:
    """The folder ``FILE.parts``. It holds the settings of the run, and one log of answers for each process."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.folder = path.with_name(f"{path.name}.parts")
        self.settings = self.folder / "settings"

    def has_answers(self) -> bool:
        return any(part.stat().st_size for part in self.folder.glob("*.part"))

    def start(self, settings: object) -> None:
        """Discard any earlier answers."""
        for part in self.folder.glob("*.part"):
            part.unlink()
        with atomic_write(self.settings) as stream:
            stream.write(msgspec.json.encode(settings))

    def read(self) -> dict[int, Row]:
        outputs: dict[int, Row] = {}
        for part in sorted(self.folder.glob("*.part")):
            for line in part.read_bytes().splitlines():
                try:
                    outputs.update(msgspec.json.decode(line, type=Outputs))
                except (msgspec.DecodeError, UnicodeDecodeError):
                    continue  # the process was killed in this line, so these examples run again
        return outputs

    def append(self, outputs: Iterable[tuple[int, Row]], process: int) -> None:
        with (self.folder / f"{process}.part").open("ab") as log:
            log.write(b"\n" + msgspec.json.encode(list(outputs)))

    def remove(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)


@contextmanager
def exclusive(lock: Path, work: Path) -> Iterator[None]:
    """Keep a second command away from unfinished work. The system releases the lock if its process dies."""
    try:
        lock.parent.mkdir(parents=True, exist_ok=True)
        held = FileLock(lock, timeout=0).acquire()
    except Timeout as error:
        raise InputError(f"{work}: another command is writing it; wait for that command to finish") from error
    except OSError as error:
        raise InputError(f"{work}: cannot be written: {error.strerror}") from error
    with held:
        yield
