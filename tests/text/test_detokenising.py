"""The same words score the same, however either side was tokenised or spelt."""

import unicodedata

import pytest

import mpc_eval
from tests.helpers.sample_replies import signed
from tests.helpers.scorer import made_up, one, scores, write

LEXICAL = "bleu1,bleu2,rougeL,dist1"
TOKENISED = [
    ("I don't think it's open, we can't go.", "i do n't think it 's open , we ca n't go ."),
    ("I don't think it's five o'clock.", "i don ' t think it ' s five o ' clock ."),
    ('She said "I don\'t" [twice].', "she said &quot; i don &apos;t &quot; &#91; twice &#93; ."),
    ('She said "no" twice.', "she said &quot; no &quot; twice ."),
    ("A well-known man.", "a well @-@ known man ."),
    ('We\'re gonna say "no" (I cannot).', "we 're gon na say `` no '' -LRB- i can not -RRB- ."),
    ("C'est l'homme.", "c&apos; est l&apos; homme ."),
    ("वह कल आएगा।", "वह कल आएगा ।"),
    ("أين الباب؟", "أين الباب ؟"),
    ("¿Dónde está?", "¿ dónde está ?"),
]


@pytest.mark.parametrize(("plain", "tokenised"), TOKENISED)
def test_the_same_words_score_the_same_when_one_side_is_tokenised(plain, tokenised):
    expected = one(plain, f"{plain} Yes.", LEXICAL)
    assert one(tokenised, f"{plain} Yes.", LEXICAL) == expected
    assert one(plain, f"{tokenised} yes .", LEXICAL) == expected
    assert signed([{"prediction": plain, "reference": tokenised}]) == "spacing"


def test_texts_that_are_all_tokenised_alike_are_scored_as_they_stand():
    rows = [{"prediction": "i do n't know .", "reference": "i do n't care ."}]
    assert scores(rows) == scores(rows, raw=True)
    assert signed(rows) == ""


def test_one_plain_system_has_all_of_the_run_detokenised():
    systems = {
        name: [{"prediction": reply, "reference": "i do n't care ."}]
        for name, reply in (("tokenised", "i do n't know ."), ("plain", "I don't know."))
    }
    first, second = mpc_eval.compare(systems, metrics="bleu1").systems
    assert first.metrics["bleu1"].value == second.metrics["bleu1"].value == pytest.approx(75)


def test_references_in_other_unicode_forms_or_quotes_pair_and_keep_their_signature(tmp_path):
    gold = "It’s a “café”"
    paths = [
        write(
            tmp_path / f"{number}.jsonl",
            [row | {"reference": f"{row['reference']} {text}"} for row in made_up(12)],
        )
        for number, text in enumerate([gold, unicodedata.normalize("NFD", 'It\'s a "café"')])
    ]
    result = mpc_eval.compare(paths, metrics="bleu1", floors=True)
    assert result.comparisons[0].difference == 0
    assert not any(
        "different references" in line for line in result.warnings + mpc_eval.score(paths).warnings
    )
    assert [system.signature for system in result.systems[:2]] == [
        mpc_eval.score(path).signature for path in paths
    ]
    with pytest.raises(mpc_eval.InputError, match="distinguishes"):
        mpc_eval.compare(paths, profile="sacrebleu")
