"""A TF-IDF logistic regression that sees what the act parser sees, as a prediction file to compare it with.

python benchmarks/experiments/discourse_parser_baseline.py cdsc.jsonl runs/tfidf.jsonl
"""

import json
from itertools import product
from pathlib import Path

import click
from scipy.sparse import hstack
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, f1_score

from reference_models.corpora.conversation import SPLITS
from reference_models.corpora.storage import read_corpus
from reference_models.discourse.parser import labelled_posts, parsed_record
from reference_models.discourse.roles import role

WORDS_AND_MARKS = r"\w+|[^\w\s]"


def tfidf(posts: dict[str, list], views: list, most: int | None = None) -> dict:
    """Each split's matrix of words and pairs of words, at ``most`` so many for each view of a post."""
    blocks = {split: [] for split in SPLITS}
    for view in views:
        vectoriser = TfidfVectorizer(
            token_pattern=WORDS_AND_MARKS, ngram_range=(1, 2), min_df=2, sublinear_tf=True, max_features=most
        )
        vectoriser.fit(map(view, posts["train"]))
        for split in SPLITS:
            blocks[split].append(vectoriser.transform(map(view, posts[split])))
    return {split: hstack(blocks[split]).tocsr() for split in SPLITS}


@click.command(help=__doc__)
@click.argument("corpus_path", type=click.Path(exists=True, path_type=Path))
@click.argument("out", type=click.File("w", lazy=True))
def main(corpus_path: Path, out) -> None:
    corpus = read_corpus(corpus_path)
    posts = {split: labelled_posts(corpus, split) for split in SPLITS}
    acts = {split: [target.turn.act for target in posts[split]] for split in SPLITS}
    views = [
        lambda target: target.turn.text,
        lambda target: target.parent.text if target.parent else "",
        lambda target: role(target).replace(" ", "_"),
    ]
    features = tfidf(posts, views)

    tried = []
    for strength, balance in product([0.3, 1, 3, 10, 30], [None, "balanced"]):
        model = LogisticRegression(C=strength, class_weight=balance, max_iter=500).fit(
            features["train"], acts["train"]
        )
        found = model.predict(features["dev"])
        accuracy, f1 = accuracy_score(acts["dev"], found), f1_score(acts["dev"], found, average="macro")
        click.echo(f"C={strength}, class_weight={balance}: dev accuracy {accuracy:.1%}, macro-F1 {f1:.1%}")
        tried.append((f1, model))
    # By dev macro-F1, as the parser's epoch is chosen.
    _, best = max(tried, key=lambda pair: pair[0])
    for target, act in zip(posts["test"], best.predict(features["test"]), strict=True):
        out.write(json.dumps(parsed_record(target) | {"predicted_act": act}) + "\n")


if __name__ == "__main__":
    main()
