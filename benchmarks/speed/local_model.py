"""``bench`` with a local model, beside transformers and lm-evaluation-harness.

    python -m benchmarks.speed.local_model generate molweni.jsonl HuggingFaceTB/SmolLM2-135M-Instruct
    python -m benchmarks.speed.local_model select molweni.jsonl HuggingFaceTB/SmolLM2-135M-Instruct  # needs lm-eval

Both sides of a comparison get the same loaded model and the same prompts.
"""

import click
import numpy as np

from benchmarks.speed.timing import timed
from mpc_eval.lm.backends import open_model
from mpc_eval.lm.base import Prompt
from reference_models import batching
from reference_models.benchmark.backends.local import LocalModel
from reference_models.benchmark.items import Style
from reference_models.benchmark.options import BenchOptions, Setting
from reference_models.benchmark.suite import Suite


@click.group()
def main():
    pass


class Work:
    """The questions of one task, and a loaded local model to answer them."""

    def __init__(self, corpus, model, task, examples):
        options = BenchOptions(corpus=corpus, tasks=task, examples=examples)
        suite = Suite(options)
        (self.task,) = suite.tasks([Style.LIKELIHOOD])
        self.questions = suite.prompter(self.task, Setting(), Style.LIKELIHOOD).questions
        self.lm = open_model(model)
        self.backend = LocalModel(self.lm, options)
        self.lm.loglikelihood(
            [(Prompt([{"role": "user", "content": "Hello."}]), "Hello.")]
        )  # loads the model

    def ours(self):
        rows = {}
        self.backend.answer(self.task, self.questions, rows.__setitem__)
        return [rows[index] for index in range(len(rows))]

    def text(self, messages):
        return self.lm.template.text(Prompt(messages))


def with_model(command):
    return main.command()(
        click.argument("corpus", type=click.Path(exists=True))(click.argument("model")(command))
    )


@with_model
@click.option("--examples", default=32, help="Examples of reply.")
def generate(corpus, model, examples):
    """Greedy replies of a causal chat model, against transformers' generate on batches of similar length."""
    import torch

    work = Work(corpus, model, "reply", examples)
    tokenizer, options = work.lm.tokenizer, work.backend.options
    texts = [work.text(question.messages) for question in work.questions]

    def batched():
        replies = {}
        for batch in batching.by_length(list(map(len, texts)), options.batch_size):
            padding = {"padding": True, "padding_side": "left", "add_special_tokens": False}
            inputs = tokenizer([texts[index] for index in batch], return_tensors="pt", **padding)
            with torch.inference_mode():
                tokens = work.lm.model.generate(**inputs, max_new_tokens=options.max_tokens, do_sample=False)
            written = tokenizer.batch_decode(tokens[:, inputs.input_ids.shape[1] :], skip_special_tokens=True)
            replies.update(zip(batch, written, strict=True))
        return replies

    theirs, their_seconds = timed(batched)
    rows, seconds = timed(work.ours)
    same = sum(row.get("answer_text", row["prediction"]) == theirs[i].strip() for i, row in enumerate(rows))
    print(f"{len(rows)} replies, {same} identical. bench, which also scores the references: {seconds:.1f} s")
    print(f"batched generate: {their_seconds:.1f} s, {their_seconds / seconds:.2f}x")


@with_model
@click.option("--examples", default=4, help="Examples of select.")
def select(corpus, model, examples):
    """The candidates' scores for a causal chat model, against lm-evaluation-harness."""
    from lm_eval.api.instance import Instance
    from lm_eval.models.huggingface import HFLM

    work = Work(corpus, model, "select", examples)
    harness = HFLM(work.lm.model, tokenizer=work.lm.tokenizer, batch_size=8)

    def likelihoods(pairs):
        requests = [Instance("loglikelihood", {}, pair, 0) for pair in pairs]
        return np.array([total for total, _ in harness.loglikelihood(requests, disable_tqdm=True)])

    def of_options(prompts):
        end = work.lm.tokenizer.eos_token
        pairs = [
            (p, option + end) for p, q in zip(prompts, work.questions, strict=True) for option in q.options
        ]
        found, seconds = timed(lambda: likelihoods(pairs).reshape(len(prompts), -1))
        # The harness counts the white space at the end of a prompt as part of the answer.
        spaces = likelihoods([(each.rstrip(), each[len(each.rstrip()) :]) for each in prompts])
        return found - spaces[:, None], seconds

    given, given_seconds = of_options([work.text(question.messages) for question in work.questions])
    prior, prior_seconds = of_options([work.text(question.blank) for question in work.questions])
    rows, seconds = timed(work.ours)
    difference = np.abs([row["candidate_scores"] for row in rows] - (given - prior)).max()
    theirs = given_seconds + prior_seconds
    print(f"{len(rows)} examples, largest difference in a score: {difference:.1e}")
    print(f"bench: {seconds:.1f} s, harness: {theirs:.1f} s, {theirs / seconds:.1f}x")


if __name__ == "__main__":
    main()
