"""mpc-eval inside transformers' trainer.

Pass ``compute_metrics=dialogue_metrics(tokenizer)`` to a ``Seq2SeqTrainer`` with ``predict_with_generate=True``.
"""

import numpy as np

import mpc_eval


def dialogue_metrics(tokenizer, **options):
    """``options`` go to ``mpc_eval.score``, as in ``vectors=mpc_eval.load_vectors("glove")``."""

    def decode(ids):
        padded = np.where(ids < 0, tokenizer.pad_token_id, ids)  # the trainer pads with -100
        return tokenizer.batch_decode(padded, skip_special_tokens=True)

    def compute_metrics(evaluation):
        replies, gold = decode(evaluation.predictions), decode(evaluation.label_ids)
        return mpc_eval.score(predictions=replies, references=gold, **options).scores()

    return compute_metrics
