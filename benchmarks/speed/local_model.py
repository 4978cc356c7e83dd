"""Local generation and likelihoods, against batched ``generate`` and against copying each prompt's cache.

    python -m benchmarks.speed.local_model [--examples 16] [--max-tokens 32] [--precision fp32] [--model NAME]

The prompts are chats of Molweni, from $MPC_EVAL_DATA. Times are CPU seconds, without loading the model.
"""

import argparse
import gzip
import json
import time
from collections.abc import Callable
from typing import TypeVar

import torch

from benchmarks.real_outputs import data_folder
from mpc_eval.lm.base import GenerationConfig, ModelOptions, Path, Prompt
from mpc_eval.lm.huggingface import HuggingFace
from mpc_eval.lm.network import Network

Value = TypeVar("Value")

INSTRUCTION = "Write the next turn of this conversation, and nothing else."
TURNS, CANDIDATES = 3, 4


def timed(work: Callable[[], Value]) -> tuple[Value, float]:
    start = time.process_time()
    return work(), time.process_time() - start


def chats(size: int) -> list[list[str]]:
    """Neighbouring dialogues of Molweni overlap, which would favour prefix sharing, so they are skipped."""
    dialogues = json.loads(gzip.decompress((data_folder() / "molweni/dev.json.gz").read_bytes()))
    return [[f"{turn['speaker']}: {turn['text']}" for turn in each["edus"]] for each in dialogues[::7][:size]]


def batched_generate(lm: HuggingFace, prompts: list[Prompt], max_tokens: int) -> list[str]:
    lm.tokenizer.padding_side = "left"
    texts = [lm.template.text(prompt) for prompt in prompts]
    inputs = lm.tokenizer(texts, padding=True, add_special_tokens=False, return_tensors="pt").to(
        lm.model.device
    )
    with torch.inference_mode():
        tokens = lm.model.generate(**inputs, max_new_tokens=max_tokens, do_sample=False)
    answers = lm.tokenizer.batch_decode(tokens[:, inputs.input_ids.shape[1] :], skip_special_tokens=True)
    return [answer.strip() for answer in answers]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--examples", type=int, default=16)
    parser.add_argument("--max-tokens", type=int, default=32)
    parser.add_argument("--precision", default="fp32")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    given = parser.parse_args()
    lm = HuggingFace(given.model, ModelOptions(precision=given.precision, batch_size=given.examples))
    sample, network = chats(given.examples), lm.network
    prompts = [
        Prompt([{"role": "user", "content": "\n".join([INSTRUCTION, "", *chat[:TURNS]])}]) for chat in sample
    ]

    ours, own_seconds = timed(lambda: lm.generate(prompts, GenerationConfig(max_tokens=given.max_tokens)))
    theirs, seconds = timed(lambda: batched_generate(lm, prompts, given.max_tokens))
    equal = sum(one.text == other for one, other in zip(ours, theirs, strict=True))
    print(
        f"Generation: {own_seconds:.1f} s, batched generate {seconds:.1f} s, {seconds / own_seconds:.2f}x. "
        f"{equal} of {len(prompts)} answers are identical."
    )

    texts = [lm.template.text(prompt) for prompt in prompts[: max(len(prompts) // CANDIDATES, 1)]]
    paths = [
        Path(lm.template.prompt_tokens(text), lm.template.answer_tokens(text, chat[TURNS]))
        for text in texts
        for chat in sample[:CANDIDATES]
    ]
    network.forget()
    without_trees = Network(lm.model)
    without_trees.likelihoods(paths[:2])  # its self-test
    tree, own_seconds = timed(lambda: network.likelihoods(paths))
    copied, seconds = timed(lambda: without_trees.likelihoods(paths))
    gap = max(
        abs(one.log_probability - other.log_probability) for one, other in zip(tree, copied, strict=True)
    )
    print(
        f"Likelihoods of {CANDIDATES} candidates: {own_seconds:.1f} s, with copied caches {seconds:.1f} s, "
        f"{seconds / own_seconds:.2f}x. The largest difference is {gap:.1e}."
    )


if __name__ == "__main__":
    main()
