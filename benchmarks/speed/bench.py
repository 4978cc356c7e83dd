"""The benchmark's likelihoods and speed beside lm-evaluation-harness, and its replies beside a generate() loop.

Both sides get the same loaded model and the same prompts. Times are CPU seconds, without loading.

    pip install lm-eval
    python benchmarks/speed/bench.py molweni.jsonl HuggingFaceTB/SmolLM2-135M-Instruct
"""

import time
from pathlib import Path

import click
import numpy as np
import torch

from reference_models import batching
from reference_models.benchmark.choices import Design, Generation, Setting
from reference_models.benchmark.local import Local
from reference_models.benchmark.test_set import Exam
from reference_models.corpora.storage import read_corpus


def timed(work):
    start = time.process_time()
    return work(), time.process_time() - start


def asked(corpus, task, examples):
    return Exam(corpus, Design(examples=examples), [task], [0], {}, print).questions(
        task, 0, Setting(), False
    )


def answered(local, questions):
    """As the writer batches them."""
    examples, rows = local.encode(questions), {}
    for batch in batching.by_length(
        [local.length(example) for example in examples], local.generation.batch_size
    ):
        rows.update(zip(batch, local.answer([examples[index] for index in batch], 0), strict=True))
    return [rows[index] for index in range(len(examples))]


def select(local, questions):
    from lm_eval.api.instance import Instance
    from lm_eval.models.huggingface import HFLM

    dialect = local.dialect
    harness = HFLM(local.network.model, tokenizer=dialect.tokenizer, batch_size=8)
    end = dialect.tokenizer.decode(dialect.turn_end)

    def likelihoods(pairs):
        requests = [Instance("loglikelihood", {}, pair, 0) for pair in pairs]
        return np.array([total for total, _ in harness.loglikelihood(requests, disable_tqdm=True)])

    def of_options(prompts):
        pairs = [
            (prompt, dialect.answer_text(option) + end)
            for prompt, question in zip(prompts, questions, strict=True)
            for option in question.options
        ]
        found, seconds = timed(lambda: likelihoods(pairs).reshape(len(questions), -1))
        # The harness counts white space at a prompt's end, as a chat template leaves, with the answer.
        if prompts[0] != prompts[0].rstrip():
            found -= likelihoods([(each.rstrip(), each[len(each.rstrip()) :]) for each in prompts])[:, None]
        return found, seconds

    given, given_seconds = of_options([dialect.text(question.messages) for question in questions])
    prior, prior_seconds = of_options([dialect.text(question.blank) for question in questions])
    rows, seconds = timed(lambda: answered(local, questions))
    examples = local.encode(questions)
    own, own_seconds = timed(lambda: [local.log_probabilities([e.prompt], [e])[0] for e in examples])
    scores = np.array([row["candidate_scores"] for row in rows])
    print(
        f"select, {len(questions)} examples, prompts of {np.mean([len(e.prompt) for e in examples]):.0f} tokens"
    )
    print(f"  largest difference from the harness: {np.abs(own - given).max():.1e} in a log-probability,")
    print(f"    {np.abs(scores - (given - prior)).max():.1e} in a score")
    theirs = given_seconds + prior_seconds
    print(f"  the whole task: {seconds:.1f} s against {theirs:.1f} s, {theirs / seconds:.1f}x")
    print(f"  after the conversation alone: {own_seconds:.1f} s against {given_seconds:.1f} s, ", end="")
    print(f"{given_seconds / own_seconds:.1f}x")


def reply(local, questions):
    dialect, model = local.dialect, local.network.model
    ends = [token for token in range(len(dialect.tokenizer)) if dialect.is_end(token)]

    def plain(question):
        prompt = torch.tensor([dialect.prompt(dialect.text(question.messages))])
        tokens = model.generate(
            prompt,
            attention_mask=torch.ones_like(prompt),
            max_new_tokens=local.generation.max_tokens,
            do_sample=False,
            eos_token_id=ends,
            pad_token_id=ends[0],
        )
        return tokens[0, 1 if local.network.encodes else prompt.shape[1] :].tolist()

    theirs, their_seconds = timed(lambda: [plain(question) for question in questions])
    rows, seconds = timed(lambda: answered(local, questions))
    same = sum(row["prediction"] == dialect.reply(tokens) for row, tokens in zip(rows, theirs, strict=True))
    print(
        f"reply, {len(questions)} examples, replies of {np.mean(list(map(len, theirs))):.0f} tokens, {same} the same"
    )
    print(f"  {seconds:.1f} s with the gold replies scored too, against {their_seconds:.1f} s, ", end="")
    print(f"{their_seconds / seconds:.1f}x")


@click.command()
@click.argument("corpus_path", type=click.Path(exists=True, path_type=Path))
@click.argument("model")
@click.option("--selections", default=8, help="Examples of select; 0 needs no harness.")
@click.option("--replies", default=32, help="Examples of reply.")
@torch.inference_mode()
def main(corpus_path, model, selections, replies):
    corpus, local = read_corpus(corpus_path), Local(model, Generation())
    answered(local, asked(corpus, "speaker", 2))  # loads the model, and warms it up
    if selections:
        select(local, asked(corpus, "select", selections))
    if replies:
        reply(local, asked(corpus, "reply", replies))


if __name__ == "__main__":
    main()
