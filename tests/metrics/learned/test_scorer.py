"""How the learned metrics find models, share work, and say what they did."""

import json
import shutil
import subprocess
import sys
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

import mpc_eval
from mpc_eval.lm import batching as work
from mpc_eval.lm import hub, onednn
from mpc_eval.lm.encoder import Encoder
from mpc_eval.metrics.learned.reply_likelihood import ReplyModel
from mpc_eval.support import launcher
from tests.helpers.tiny_models import SIZES, fresh_cache, models, save, torch  # noqa: F401

# ruff: noqa: F811

pytestmark = pytest.mark.filterwarnings("ignore::mpc_eval.EvaluationWarning")

WORDS = "the film was long and we like tea with two cats".split()  # noqa: SIM905


def system(shift, size=12):
    return [
        {
            "id": i,
            "context": [["Bo", f"I have {i} cats."], ["Ann", f"Did you see film {i}?"]],
            "speaker": "Bo",
            "reference": f"Yes, {i} times.",
            "prediction": " ".join(WORDS[(i + shift) % 5 :][: 2 + i % 6]),
        }
        for i in range(size)
    ]


def table(rows, models, metrics="learned"):
    found = mpc_eval.score(rows, metrics=metrics, models=models, per_row=True).per_row
    return [{name: value for name, value in row.items() if isinstance(value, float)} for row in found]


@pytest.fixture
def encoded(monkeypatch):
    """What each kind of model was given."""
    seen, encode, likelihoods = Counter(), Encoder.run, ReplyModel._likelihoods

    def counting_texts(self, *texts):
        seen.update((type(self), *each) for each in zip(*texts, strict=True))
        return encode(self, *texts)

    def counting_requests(self, requests):
        seen.update(requests)
        return likelihoods(self, requests)

    monkeypatch.setattr(Encoder, "run", counting_texts)
    monkeypatch.setattr(ReplyModel, "_likelihoods", counting_requests)
    return seen


def test_no_text_is_encoded_twice_and_a_rerun_encodes_none(models, encoded):
    systems = {"a": system(0), "b": system(1), "c": system(0)}
    first = mpc_eval.compare(systems, metrics="learned", models=models)
    assert set(encoded.values()) == {1}
    encoded.clear()
    assert mpc_eval.compare(systems, metrics="learned", models=models) == first
    assert not encoded


def test_a_row_s_scores_depend_on_no_other_row(models, tmp_path, monkeypatch):
    together = table(system(0), models)
    monkeypatch.setenv("MPC_EVAL_CACHE", str(tmp_path / "another"))
    (alone,) = table(system(0)[7:8], models)
    assert len(alone) == 9
    assert alone == pytest.approx(together[7], abs=1e-3)


def test_a_cached_command_imports_no_model_library(models, tmp_path):
    path = tmp_path / "a.jsonl"
    path.write_text("".join(json.dumps(row) + "\n" for row in system(0)))
    expected = mpc_eval.score(path, metrics="learned", models=models).systems[0].metrics["quality"].value
    program = (
        f"import sys, mpc_eval; result = mpc_eval.score({str(path)!r}, metrics='learned', models={models!r})\n"
        "assert not {'torch', 'transformers'} & sys.modules.keys()\n"
        "print(result.systems[0].metrics['quality'].value)"
    )
    assert float(subprocess.check_output([sys.executable, "-c", program])) == expected


def test_an_interrupted_run_goes_on(models, encoded, monkeypatch):
    counting, calls = ReplyModel._likelihoods, []

    def interrupted(self, requests):
        calls.append(requests)
        if len(calls) == 2:
            raise KeyboardInterrupt
        return counting(self, requests)

    monkeypatch.setattr(ReplyModel, "_likelihoods", interrupted)
    with pytest.raises(KeyboardInterrupt):
        table(system(0, 100), models, "quality")
    assert len(table(system(0, 100), models, "quality")) == 100
    assert set(encoded.values()) == {1}


def test_a_long_context_loses_its_oldest_turns_and_is_counted(models):
    recent = [f"We like tea with {i} cats and a dog." for i in range(70)]
    rows = [{"context": [start, *recent], "prediction": "Yes, I saw it."} for start in ("Hello.", "Goodbye.")]
    rows += [
        {"context": ["Hello."], "prediction": "Yes."},
        {"context": ["tea " * 9000], "prediction": "Yes."},
    ]
    result = mpc_eval.score(rows, metrics="quality,novelty,relevance", models=models, per_row=True)
    assert result.per_row[0]["quality"] == result.per_row[1]["quality"]
    for name, count in (("quality", 3), ("novelty", 3), ("relevance", 1)):
        assert (
            sum(f"{count} of 4 rows were truncated for {name}" in warning for warning in result.warnings) == 1
        )


@pytest.mark.slow
def test_odd_text_is_scored(models):
    texts = ["\ud800", "</s><s>", "é 猫 " * 4000, "\x00", "\u200b", "."]
    rows = [
        {
            "context": [["Bo", text], ["Ann", text]],
            "speaker": "Bo",
            "reference": text,
            "prediction": f"So {text} it is",
        }
        for text in texts
    ]
    for row in table(rows, models):
        assert len(row) == 9
        assert all(-100 <= value <= 100 for value in row.values())


@given(st.lists(st.integers(1, 300), max_size=80))
def test_batches_hold_each_input_once_within_the_budget(lengths):
    batches = list(work.by_length(lengths, 256))
    assert sorted(index for batch in batches for index in batch) == list(range(len(lengths)))
    assert all(len(batch) == 1 or len(batch) * max(lengths[i] for i in batch) <= 256 for batch in batches)


def test_processes_start_on_different_work_and_each_could_finish_alone(monkeypatch):
    items, firsts = [str(number) for number in range(300)], []
    monkeypatch.setenv("WORLD_SIZE", "3")
    for rank in "012":
        monkeypatch.setenv("RANK", rank)
        order = [item for batch in work.own_first(items, str, 10) for item in batch]
        assert sorted(order) == sorted(items)
        firsts += order[:80]
    assert len(set(firsts)) == 240


def test_only_the_first_command_reports_but_every_program_gets_its_result(models, monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setenv("RANK", "1")
    assert len(table(system(0), models, "relevance")) == 12
    token = launcher.as_command.set(True)
    try:
        with pytest.raises(SystemExit, match="0"):
            table(system(0), models, "relevance")
    finally:
        launcher.as_command.reset(token)


def test_the_signature_names_each_model_by_its_contents(models, tmp_path):
    def signature(folder):
        return mpc_eval.score(system(0), metrics="relevance", models={"relevance": folder}).signature

    copy = shutil.copytree(models["relevance"], tmp_path / "encoder")
    before = signature(copy)
    assert "relevance:encoder@" in before
    assert before == signature(models["relevance"])
    save(copy, "RobertaModel", seed=1, max_position_embeddings=130, **SIZES)
    assert signature(copy) != before


@pytest.mark.parametrize(
    ("metric", "owner", "message"),
    [
        ("consistency", "relevance", "has no weights for classifier"),
        ("quality", "relevance", "not a model of the kind needed"),
    ],
)
def test_a_model_of_another_kind_is_refused(models, metric, owner, message):
    with pytest.raises(mpc_eval.InputError, match=message):
        table(system(0), models | {metric: models[owner]}, metric)


@pytest.mark.parametrize(
    ("metric", "kind", "message"),
    [
        ("quality", "RobertaForMaskedLM", "needs a causal language model"),
        ("consistency", "RobertaForSequenceClassification", "a label named contradiction"),
    ],
)
def test_a_model_that_loads_but_would_mislead_is_refused(models, tmp_path, metric, kind, message):
    with pytest.raises(mpc_eval.InputError, match=message):
        table(system(0), models | {metric: save(tmp_path / "model", kind, **SIZES)}, metric)


def test_precision_is_part_of_the_signature_and_of_the_cache_key(models):
    full, half = (
        mpc_eval.score(system(0), metrics="learned", models=models, precision=precision, per_row=True)
        for precision in ("fp32", "bf16")
    )
    assert ("bf16" in full.signature, half.signature.count("/bf16")) == (False, 8)
    for name in ("quality", "relevance", "bertscore"):
        one, other = ([row[name] for row in result.per_row] for result in (full, half))
        assert one != other
        assert one == pytest.approx(other, abs=3)


def test_wrong_options_are_named(models):
    with pytest.raises(mpc_eval.InputError, match="Did you mean 'quality'"):
        table(system(0), models | {"qualty": "x"})
    with pytest.raises(mpc_eval.InputError, match="cannot use the device 'abacus'"):
        mpc_eval.score(system(0), metrics="relevance", models=models, device="abacus")


def test_pickled_weights_and_a_model_s_own_code_are_never_run(models, tmp_path):
    folder = shutil.copytree(models["relevance"], tmp_path / "model")
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    own = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModel": "own.Model"}}
    (folder / "config.json").write_text(json.dumps(own))
    with pytest.raises(mpc_eval.InputError, match="cannot load the model"):
        table(system(0), {"relevance": folder}, "relevance")
    assert not (tmp_path / "ran").exists()
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    with pytest.raises(mpc_eval.InputError, match="no weights as safetensors"):
        table(system(0), {"relevance": folder}, "relevance")


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this torch has no oneDNN")
def test_onednn_gives_the_scores_of_torch_s_own_products(models, tmp_path, monkeypatch):
    found, converted, convert = {}, Counter(), torch.Tensor.to_mkldnn
    for used in (False, True):
        monkeypatch.setenv("MPC_EVAL_CACHE", str(tmp_path / str(used)))
        monkeypatch.setattr(onednn, "is_faster", lambda used=used: used)
        monkeypatch.setattr(
            torch.Tensor, "to_mkldnn", lambda x, used=used: converted.update([used]) or convert(x)
        )
        found[used] = table(system(0), models)
    assert set(converted) == {True}
    assert found[True] == [pytest.approx(row, abs=1e-3) for row in found[False]]


def test_no_model_is_looked_for_unless_it_is_named_and_has_rows(monkeypatch):
    monkeypatch.setattr(hub, "resolve", lambda name: pytest.fail(f"looked for {name}"))
    assert "quality" not in mpc_eval.score(system(0), metrics="all").systems[0].metrics
    with pytest.raises(mpc_eval.InputError, match="context"):
        mpc_eval.score([{"prediction": "Yes."}], metrics="quality")
