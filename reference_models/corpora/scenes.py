"""Reading scenes from parsed JSONL, transcripts, and folders or tar archives of them."""

import tarfile
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePath

from msgspec import Struct

from mpc_eval import InputError
from mpc_eval.support.files import open_input, uncompressed
from reference_models.corpora import transcripts
from reference_models.corpora.dropped import Dropped
from reference_models.corpora.storage import decode_json, placed_lines
from reference_models.corpora.transcripts import Line, Scene

_PAGES = {".html", ".htm"}
_TRANSCRIPTS = {".txt", *_PAGES}
_MAX_TRANSCRIPT_BYTES = 64 * 2**20  # a whole season is about 1 MB


class _Turn(Struct):
    text: str
    speaker: str | None


class _Scene(Struct):
    turns: list[_Turn]
    show: str | None = None
    episode: str | int | None = None


def _kind(path: PurePath) -> str:
    return uncompressed(path).suffix.lower()


def read_scenes(paths: Iterable[Path], show: str | None, dropped: Dropped) -> Iterator[Scene]:
    """Without ``show`` or a field that says it, the show is the name of the folder given, or of the file's."""
    for path in paths:
        if not path.is_dir():
            yield from _file_scenes(path, show, path.resolve().parent.name, dropped)
            continue
        files = sorted(file for file in path.rglob("*") if file.is_file())
        parsed = {file.parent for file in files if _kind(file) == ".jsonl"}
        for file in files:
            if file.name.startswith(".") or _kind(file) not in {".jsonl", ".tar", *_TRANSCRIPTS}:
                dropped.add("files of other kinds", str(file))
            elif file.parent in parsed and _kind(file) != ".jsonl":
                dropped.add("transcripts in a folder that has parsed scenes", str(file))
            else:
                yield from _file_scenes(file, show, path.resolve().name, dropped)


def _file_scenes(path: Path, show: str | None, folder: str, dropped: Dropped) -> Iterator[Scene]:
    with open_input(path) as stream:
        if _kind(path) == ".jsonl":
            for place, line in placed_lines(stream, path):
                scene = decode_json(line, _Scene, place)
                lines = [Line(place, turn.speaker, transcripts.tidy(turn.text)) for turn in scene.turns]
                episode = (
                    None if scene.episode in (None, "") else transcripts.episode_name(str(scene.episode))
                )
                yield Scene(show or scene.show or folder, episode, str(path), lines)
        elif _kind(path) == ".tar":
            try:
                with tarfile.open(fileobj=stream, mode="r|") as archive:
                    for member in filter(tarfile.TarInfo.isfile, archive):
                        name = PurePath(member.name)
                        if name.name.startswith(".") or name.suffix.lower() not in _TRANSCRIPTS:
                            dropped.add("files of other kinds", f"{path}/{name}")
                        elif file := archive.extractfile(member):
                            content = file.read(_MAX_TRANSCRIPT_BYTES + 1)
                            yield from _transcript(
                                content, PurePath(f"{path}/{name}"), show or folder, dropped
                            )
            except tarfile.TarError as error:
                raise InputError(f"{path}: not a complete tar archive ({error})") from error
        elif _kind(path) in _TRANSCRIPTS:
            yield from _transcript(stream.read(_MAX_TRANSCRIPT_BYTES + 1), path, show or folder, dropped)
        else:
            raise InputError(f"{path}: expected a name that ends in .jsonl, .html, .txt or .tar")


def _transcript(content: bytes, path: PurePath, show: str, dropped: Dropped) -> Iterator[Scene]:
    if len(content) > _MAX_TRANSCRIPT_BYTES:
        raise InputError(f"{path}: over {_MAX_TRANSCRIPT_BYTES >> 20} MB; split it into seasons or episodes")
    split = transcripts.page_lines if _kind(path) in _PAGES else transcripts.text_lines
    lines = split(transcripts.decode_text(content, path), str(path))
    return transcripts.parse_transcript(lines, show, str(path), uncompressed(path).stem, dropped)
