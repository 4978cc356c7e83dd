"""A corpus whose models can be tested both on held-out characters and on the usual test split.

    python -m benchmarks.experiments.decoder_corpus characters.jsonl tv.jsonl both.jsonl

It is the first corpus, without the training scenes that the second corpus uses for dev or test.
"""

from pathlib import Path

import click

from reference_models.corpora.storage import read_corpus, write_corpus


@click.command(help=__doc__)
@click.argument("characters", type=click.Path(exists=True, path_type=Path))
@click.argument("episodes", type=click.Path(exists=True, path_type=Path))
@click.argument("out", type=click.Path(path_type=Path))
def main(characters: Path, episodes: Path, out: Path) -> None:
    corpus = read_corpus(characters)
    trainable = {scene.id for scene in read_corpus(episodes).split("train")}
    corpus.conversations = [
        scene for scene in corpus.conversations if scene.split != "train" or scene.id in trainable
    ]
    write_corpus(corpus, out)
    click.echo(f"{out}: {len(corpus.targets('train')):,} training examples")


if __name__ == "__main__":
    main()
