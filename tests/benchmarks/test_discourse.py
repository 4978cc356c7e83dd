"""The scripts that look into the planner, on the made-up forum."""

from types import SimpleNamespace

from click.testing import CliRunner
from msgspec.structs import replace

from benchmarks.experiments import discourse_forced_acts, discourse_next_act
from reference_models.corpora.conversation import Target
from reference_models.corpora.discourse_demo import made_up_corpus
from reference_models.corpora.storage import write_corpus
from reference_models.settings import Decoding
from tests.helpers.models import CORPUS


def test_the_classifier_reads_nothing_of_the_reply_or_after_it():
    views = [discourse_next_act.structure, discourse_next_act.parent_text, discourse_next_act.own_last_text]
    for target in CORPUS.targets("train"):
        turns = [*target.context(), replace(target.turn, text="other", act="other")]
        blind = Target(replace(target.conversation, turns=turns), target.position)
        assert [view(blind) for view in views] == [view(target) for view in views]


def test_where_the_text_tells_the_act_the_classifier_that_reads_it_wins(tmp_path):
    write_corpus(made_up_corpus(300), tmp_path / "forum.jsonl")
    printed = CliRunner().invoke(discourse_next_act.main, [str(tmp_path / "forum.jsonl")]).stdout
    _, against_lookup = printed.split("structure+text minus parent-act")
    assert "BETTER" in next(line for line in against_lookup.splitlines() if line.startswith("Act acc."))


def test_obedience_is_what_the_parser_finds_in_the_written_reply(monkeypatch):
    planner = SimpleNamespace(acts=("answer", "humor", "question"))
    parser = SimpleNamespace(acts=["answer", "humor", "question"])

    def outputs(model, corpus, targets, decoding, scored):
        if model is planner:  # it can ask, and cannot joke
            return [{"prediction": "?" if decoding.act == "question" else "."} for _ in targets]
        assert all(target.parent for target in targets)
        return [{"predicted_act": {"?": "question", ".": "answer"}[target.turn.text]} for target in targets]

    monkeypatch.setattr(discourse_forced_acts, "model_outputs", outputs)
    found = discourse_forced_acts.obedience(planner, parser, CORPUS, CORPUS.targets("train"), Decoding())
    shares = {act: discourse_forced_acts.cells(sides).split(" | ")[:2] for act, sides in found.items()}
    assert shares == {"answer": ["100.0", "100.0"], "humor": ["0.0", "0.0"], "question": ["0.0", "100.0"]}
