"""The speed of ``bench``: with agents, and with a local model beside transformers and lm-evaluation-harness.

    python -m benchmarks.speed.bench agents
    python -m benchmarks.speed.bench generate molweni.jsonl HuggingFaceTB/SmolLM2-135M-Instruct
    python -m benchmarks.speed.bench select molweni.jsonl HuggingFaceTB/SmolLM2-135M-Instruct  # needs lm-eval

Both sides of a comparison get the same loaded model and the same prompts. Their times are CPU seconds.
"""

import asyncio
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
import numpy as np

import reference_models
from mpc_eval.lm.backends import open_model
from mpc_eval.lm.base import Prompt
from reference_models import batching
from reference_models.benchmark.backends.local import LocalModel
from reference_models.benchmark.items import Style
from reference_models.benchmark.options import BenchOptions, Setting
from reference_models.benchmark.suite import Suite

CALL_SECONDS = 0.2


@click.group()
def main():
    pass


def timed(work, clock=time.process_time):
    start = clock()
    return work(), clock() - start


def plain_agent(turns, speaker):
    time.sleep(CALL_SECONDS)


async def async_agent(turns, speaker):
    await asyncio.sleep(CALL_SECONDS)


@main.command()
@click.option("--calls", default=640, help="Calls of the slow agents at a concurrency of 32.")
@click.option("--serial-calls", default=32, help="Calls of the slow agents at a concurrency of 1.")
@click.option("--examples", default=10_000, help="Examples for the instant agent.")
def agents(calls, serial_calls, examples):
    """Whole calls of bench, including the scoring."""

    def rate(agent, count, concurrency):
        options = {"tasks": "timing", "examples": count, "concurrency": concurrency}
        return count / timed(lambda: reference_models.bench(agent, **options), time.perf_counter)[1]

    rate(plain_agent, 32, 32)  # imports the scorer
    for agent in (plain_agent, async_agent):
        one, many = rate(agent, serial_calls, 1), rate(agent, calls, 32)
        print(
            f"{agent.__name__}: {one:.1f} calls/s one at a time, {many:.1f} with 32 at once, {many / one:.1f}x"
        )
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "agent.py").write_text("def respond(turns, speaker):\n    return turns[-2].text\n")
        for task in ("timing", "attribution"):
            command = [sys.executable, "-m", "reference_models", "bench", f"{folder}/agent.py:respond"]
            command += ["--tasks", task, "--examples", str(examples), "-o", f"{folder}/{task}"]
            start, cpu = time.perf_counter(), sum(os.times()[2:4])
            subprocess.run(command, check=True, capture_output=True)
            seconds, cpu = time.perf_counter() - start, sum(os.times()[2:4]) - cpu
            print(f"instant agent, {examples:,} examples of {task}: {seconds:.1f} s ({cpu:.1f} s of CPU)")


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
