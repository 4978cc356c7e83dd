"""Does a thread tell more of the next act than the parent's act does? Two logistic regressions say.

    python -m benchmarks.experiments.discourse_next_act cdsc.jsonl

Both see only what the planner's uncut source holds. One reads who said what act to whom; the other, the texts too.
Each takes the setting with the best dev macro-F1 among those at least as accurate on dev as the look-up.
"""

from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np
from scipy.sparse import hstack
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression

import mpc_eval
from benchmarks.experiments.discourse_parser_baseline import tfidf
from reference_models.corpora.conversation import SPLITS, Target, Turn
from reference_models.corpora.storage import read_corpus
from reference_models.discourse.lookup import ActLookup, LookupSettings
from reference_models.discourse.roles import answers_back, role

METRICS = ["act_accuracy", "act_macro_f1"]
STRENGTHS = [0.1, 1]
BALANCES = [0, 0.2, 0.4, 0.6]  # each act's probability is divided by its frequency to this power


def own_last_turn(target: Target) -> Turn | None:
    speaker = target.turn.speaker
    own = [turn for turn in target.context() if speaker is not None and turn.speaker == speaker]
    return own[-1] if own else None


def structure(target: Target) -> list[str]:
    """Facts on the reply's place in its thread, each alone and together with the parent's act."""
    turn, parent, earlier, own = target.turn, target.parent, target.context(), own_last_turn(target)
    facts = [f"role {role(target)}", f"own last act {own.act}" if own else "newcomer"]
    if parent:
        facts.append(f"distance {min(target.position - turn.reply_to, 4)}")
        facts += [f"sibling {other.act}" for other in earlier if other.reply_to == turn.reply_to]
        if parent.reply_to is not None:
            facts.append(f"grandparent {earlier[parent.reply_to].act}, own {answers_back(target)}")
    after = f"after {parent.act if parent else None}"
    return [after, *facts, *(f"{fact}, {after}" for fact in facts)]


def parent_text(target: Target) -> str:
    return target.parent.text if target.parent else ""


def own_last_text(target: Target) -> str:
    own = own_last_turn(target)
    return own.text if own else ""


def rows(targets: list[Target], acts) -> list[dict]:
    return [
        {
            "id": target.id,
            "dialogue_id": target.conversation.unit,
            "prediction": "",
            "act": target.turn.act,
            "predicted_act": str(act),
        }
        for target, act in zip(targets, acts, strict=True)
    ]


def settings(features: dict, acts: list[str]) -> Iterator[tuple[str, dict]]:
    """Each setting's name, with the acts that it gives for dev and for test."""
    _, counts = np.unique(acts, return_counts=True)
    for strength in STRENGTHS:
        model = LogisticRegression(C=strength, max_iter=300).fit(features["train"], acts)
        logs = {split: model.predict_log_proba(features[split]) for split in ("dev", "test")}
        for balance in BALANCES:
            best = {split: (log_p - balance * np.log(counts)).argmax(1) for split, log_p in logs.items()}
            yield f"C={strength}, balance={balance}", {split: model.classes_[best[split]] for split in best}


@click.command(help=__doc__)
@click.argument("corpus_path", type=click.Path(exists=True, path_type=Path))
def main(corpus_path: Path) -> None:
    corpus = read_corpus(corpus_path)
    replies = {split: [target for target in corpus.targets(split) if target.turn.act] for split in SPLITS}

    def on_dev(name: str, acts) -> tuple[float, float]:
        scores = mpc_eval.score(rows(replies["dev"], acts), metrics=METRICS).scores()
        accuracy, f1 = (scores[metric] for metric in METRICS)
        click.echo(f"{name}: dev accuracy {accuracy:.1f}, macro-F1 {f1:.1f}", err=True)
        return accuracy, f1

    lookup = ActLookup.create(LookupSettings(), corpus)
    looked_up = {
        split: [row["predicted_act"] for row in lookup.examples(corpus, replies[split])]
        for split in ("dev", "test")
    }
    floor, _ = on_dev("parent-act", looked_up["dev"])
    systems = {"parent-act": rows(replies["test"], looked_up["test"])}

    counter = CountVectorizer(analyzer=structure, binary=True).fit(replies["train"])
    plain = {split: counter.transform(replies[split]) for split in SPLITS}
    texts = tfidf(replies, [parent_text, own_last_text], most=20_000)
    both = {split: hstack([plain[split], texts[split]]).tocsr() for split in SPLITS}
    for name, features in {"structure": plain, "structure+text": both}.items():
        tried = []
        for setting, found in settings(features, [target.turn.act for target in replies["train"]]):
            accuracy, f1 = on_dev(f"{name}, {setting}", found["dev"])
            tried.append(((min(accuracy, floor), f1), setting, found["test"]))
        _, setting, acts = max(tried, key=lambda entry: entry[0])
        click.echo(f"{name}: chose {setting}")
        systems[name] = rows(replies["test"], acts)
    result = mpc_eval.compare(systems, metrics=METRICS, all_pairs=True)
    click.echo(mpc_eval.render(result, "table"))


if __name__ == "__main__":
    main()
