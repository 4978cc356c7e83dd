"""Section 3 of the PersonaTKG paper: a corpus with personas, from TV scripts and tropes."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path

import click

from mpc_eval import InputError
from reference_models.corpora import hla_export, statistics, tropes
from reference_models.corpora.conversation import Conversation, Corpus, Split, Turn, stable_fraction
from reference_models.corpora.dropped import Dropped
from reference_models.corpora.held_out import hold_out_characters
from reference_models.corpora.options import EXISTING, EXISTING_FILE, hold_out_option
from reference_models.corpora.scenes import read_scenes
from reference_models.corpora.transcripts import Scene, tidy, without_asides
from reference_models.corpora.tropes import Cast, normal

HELD_OUT = 0.02  # for dev, and the same for test
MAX_TAGS = 10


def _conversation(scene: Scene, name: str, cast: Cast, dropped: Dropped) -> Conversation:
    meta = {"show": scene.show} | ({"episode": scene.episode} if scene.episode else {})
    conversation = Conversation(name, [], meta=meta)
    spellings: dict[str, str] = {}
    for place, label, line in scene.lines:
        label, text = without_asides(tidy(label or "")), without_asides(line)
        if not label:
            dropped.add("stage directions", place, line)
        elif not text:
            dropped.add("turns with no words outside brackets", place, line)
        else:
            fits = cast.candidates(scene.show, label)
            if has_persona := len(fits) == 1 and bool(fits[0].tropes):
                speaker = fits[0].character
                conversation.personas[speaker] = fits[0].tropes
            else:
                speaker = spellings.setdefault(normal(label), label)
                why = (
                    "name fits several characters; pass --speaker-map"
                    if fits[1:]
                    else "speaker has no persona"
                )
                dropped.add(f"replies kept as context only: the {why}", place, label)
            conversation.turns.append(Turn(text, speaker, target=has_persona))
    return conversation


def build_conversations(scenes: Iterable[Scene], cast: Cast, dropped: Dropped) -> list[Conversation]:
    conversations = []
    numbers, sources = Counter[str](), dict[str, str]()
    for scene in scenes:
        episode = f"{scene.show}/{scene.episode}" if scene.episode else scene.show
        if scene.episode and (other := sources.setdefault(episode, scene.source)) != scene.source:
            raise InputError(
                f"{scene.source}: episode {episode} is also in {other}; remove or rename one of them"
            )
        numbers[episode] += 1
        conversation = _conversation(scene, f"{episode}/{numbers[episode]}", cast, dropped)
        if any(turn.target for turn in conversation.turns[1:]):
            conversations.append(conversation)
        else:
            place = scene.lines[0].place if scene.lines else scene.source
            dropped.add("scenes in which nobody with a persona replies", place)
    return conversations


def _hold_out(conversations: list[Conversation]) -> None:
    """Hold out 2% of each show's episodes for test and 2% for dev; without episodes, scenes are used."""
    shows: dict[str, dict[str, list[Conversation]]] = defaultdict(lambda: defaultdict(list))
    for conversation in conversations:
        show, episode = conversation.meta["show"], conversation.meta.get("episode")
        shows[show][f"{show}/{episode}" if episode else conversation.id].append(conversation)
    for units in shows.values():
        held = max(1, round(HELD_OUT * len(units))) if len(units) >= 3 else 0
        for rank, unit in enumerate(sorted(units, key=stable_fraction)):
            split: Split = "train"
            if rank < held:
                split = "test"
            elif rank < 2 * held:
                split = "dev"
            for conversation in units[unit]:
                conversation.split = split


def read_scripts(
    paths: Iterable[Path],
    characters: Iterable[Path],
    explanations: Path | None,
    dropped: Dropped,
    speaker_map: Path | None = None,
    show: str | None = None,
    max_tags: int = MAX_TAGS,
) -> Corpus:
    shows: dict[str, str] = {}
    scenes = [
        scene._replace(show=shows.setdefault(normal(scene.show), scene.show))
        for scene in read_scenes(dict.fromkeys(paths), show, dropped)
    ]
    if not scenes:
        raise InputError("found no scene; expected transcripts with lines like NAME: words, or parsed scenes")
    listed = [
        character for character in tropes.read_characters(characters) if normal(character.show) in shows
    ]
    if not listed:
        raise InputError(
            f"the characters file lists nobody in {', '.join(shows.values())}; name the show with --show"
        )
    all_tags = {tag for character in listed for tag in character.tropes}
    known = tropes.read_explanations(explanations, all_tags) if explanations else {}
    rows = tropes.read_speaker_map(speaker_map) if speaker_map else []
    conversations = build_conversations(
        scenes, Cast(tropes.choose_tags(listed, known, max_tags), rows), dropped
    )
    _hold_out(conversations)
    used = {tag for conversation in conversations for tags in conversation.personas.values() for tag in tags}
    return Corpus("scripts", conversations, {tag: known[tag] for tag in sorted(used) if tag in known})


@click.command()
@click.argument("paths", nargs=-1, required=True, type=EXISTING)
@click.option(
    "--characters",
    multiple=True,
    required=True,
    type=EXISTING_FILE,
    help="Personas: JSONL with show, character and tropes.",
)
@click.option(
    "--tropes",
    "explanations",
    type=EXISTING_FILE,
    help="Explanations of tags: JSONL with name or key, laconic and main.",
)
@click.option(
    "--speaker-map",
    type=EXISTING_FILE,
    help="The character of each speaker label: TSV or CSV with show, speaker and character.",
)
@click.option("--show", help="The show of all PATHS, instead of their folder's name.")
@click.option(
    "--max-tags",
    type=click.IntRange(1),
    default=MAX_TAGS,
    show_default=True,
    help="The maximum number of tags for each character.",
)
@click.option(
    "--dropped",
    "log",
    type=click.Path(path_type=Path),
    help="A new JSONL file that lists everything excluded.",
)
@click.option(
    "--export-hla", type=click.Path(path_type=Path), help="A new folder for the HLA-Chat++ line format."
)
@hold_out_option
def command(
    paths: tuple[Path, ...],
    characters: tuple[Path, ...],
    explanations: Path | None,
    speaker_map: Path | None,
    show: str | None,
    max_tags: int,
    log: Path | None,
    export_hla: Path | None,
    by_character: bool,
) -> Corpus:
    """TV transcripts or parsed scenes, with their characters' tropes as personas."""
    for output in (log, export_hla):
        if output and output.exists():
            raise InputError(f"{output}: exists; choose another name or delete it")
    dropped = Dropped()
    corpus = read_scripts(paths, characters, explanations, dropped, speaker_map, show, max_tags)
    if by_character:
        click.echo(hold_out_characters(corpus.conversations) + "\n")
    click.echo(statistics.describe(corpus))
    click.echo(dropped.summary() + "\n")
    if log:
        dropped.write(log)
    if export_hla:
        hla_export.write_release(corpus, export_hla)
    return corpus
