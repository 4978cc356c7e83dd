"""A pretrained model in this process. It chooses by likelihood."""

import hashlib
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import msgspec
import torch

from mpc_eval import InputError
from mpc_eval.lm import loading
from reference_models import batching, hardware
from reference_models.benchmark.answers import reply_fields
from reference_models.benchmark.backends import Contestant
from reference_models.benchmark.chat_template import Dialect
from reference_models.benchmark.choices import Generation
from reference_models.benchmark.network import Network, Tokens
from reference_models.benchmark.prompts import Question
from reference_models.benchmark.tasks import score_fields
from reference_models.predictor import Row


class Example(NamedTuple):
    question: Question
    prompt: Tokens
    answers: list[Tokens]
    blank: Tokens
    """The prompt without its conversation, if the task has one."""


class Local(Contestant):
    def __init__(self, model: str, generation: Generation) -> None:
        self.files = loading.resolve(model)
        self.generation = generation
        self._known_priors: dict[bytes, list[float]] = {}

    @cached_property
    def network(self) -> Network:
        encodes = loading.load_config(self.files).is_encoder_decoder
        kind = "AutoModelForSeq2SeqLM" if encodes else "AutoModelForCausalLM"
        dtype = "bfloat16" if self.generation.precision == "bf16" else "float32"
        model = loading.load_model(self.files, kind, hardware.start().device, dtype)
        network = Network(model)
        with torch.inference_mode():
            if not network.reads_in_steps():
                raise InputError(
                    f"{self.files.name} does not run as a causal or an encoder-decoder model here. "
                    "If it can chat, serve it and pass --url"
                )
        return network

    @cached_property
    def dialect(self) -> Dialect:
        return Dialect(loading.load_tokenizer(self.files), self.network.model)

    def close(self) -> None:
        vars(self).pop("network", None)

    def identity(self, task: str) -> str:
        generation = self.generation
        writing = f"{generation.max_tokens} {generation.temperature}" if task == "reply" else ""
        return f"{self.files.revision} {generation.precision} {writing}"

    def encode(self, questions: Sequence[Question]) -> list[Example]:
        examples = []
        for question in questions:
            text = self.dialect.text(question.messages)
            blank = self.dialect.prompt(self.dialect.text(question.blank)) if question.blank else []
            answers = self.dialect.answers(text, question.options)
            examples.append(Example(question, self.dialect.prompt(text), answers, blank))
        self._check_room(examples)
        with torch.inference_mode():
            self.network.share_start(
                [p for example in examples for p in (example.prompt, example.blank) if p]
            )
        return examples

    def _check_room(self, examples: Sequence[Example]) -> None:
        """Cutting prompts to fit would give this model another test than the others get."""
        task = examples[0].question.item.task
        room = getattr(self.network.model.config.get_text_config(), "max_position_embeddings", None)
        prompt = max(len(example.prompt) for example in examples)
        answer = max(len(tokens) for example in examples for tokens in example.answers)
        if task == "reply":
            answer = max(answer, self.generation.max_tokens)
        needed = max(prompt, answer + 1) if self.network.encodes else prompt + answer
        if room and needed > room:
            raise InputError(
                f"{self.files.name} takes {room:,} tokens, and {task} needs up to {needed:,}; "
                "lower --shots, --turns, --characters, --tags or --max-tokens"
            )

    def length(self, example: Example) -> int:
        return len(example.prompt)

    @torch.inference_mode()
    def answer(self, examples: Sequence[Example], seed: int) -> list[Row]:
        # The batch size bounds memory, so it counts options, each of which gets a copy of its prompt's cache.
        options = max(len(example.answers) for example in examples)
        at_once = max(1, self.generation.batch_size // options) if self.network.can_pad else 1
        work = self._write if examples[0].question.item.task == "reply" else self._choose
        rows = []
        for indices in batching.chunks(range(len(examples)), at_once):
            try:
                rows += work([examples[index] for index in indices])
            except torch.OutOfMemoryError as error:
                raise InputError("out of GPU memory; run this again with a lower --batch-size") from error
        return rows

    def _write(self, examples: Sequence[Example]) -> list[Row]:
        state = self.network.read([example.prompt for example in examples])
        likelihoods = self.network.likelihoods(state, [example.answers for example in examples])
        rows: list[Row] = [
            {
                "nll": -gold.log_probability,
                "n_tokens": len(example.answers[0]),
                "n_correct": gold.hits,
                "n_bytes": len(example.question.options[0].encode()),
            }
            for example, (gold,) in zip(examples, likelihoods, strict=True)
        ]
        if self.generation.max_tokens:
            replies = self.network.generate(
                state, self.generation.max_tokens, self.generation.temperature, self.dialect.is_end
            )
            for row, example, tokens in zip(rows, examples, replies, strict=True):
                row |= reply_fields(example.question, self.dialect.reply(tokens))
        return rows

    def _choose(self, examples: Sequence[Example]) -> list[Row]:
        scores = self.log_probabilities([example.prompt for example in examples], examples)
        if examples[0].blank:
            # What counts is how much likelier the conversation makes a reply. Otherwise short, stock replies win.
            for example, own in zip(examples, scores, strict=True):
                own[:] = [given - prior for given, prior in zip(own, self._priors(example), strict=True)]
        return [
            score_fields(example.question.item, own) | {"scored_by": "likelihood"}
            for example, own in zip(examples, scores, strict=True)
        ]

    def _priors(self, example: Example) -> list[float]:
        """Of each answer after the blank prompt. The ten examples that share their candidates share these too."""
        ordered = sorted(example.answers)
        key = hashlib.sha256(msgspec.json.encode([example.blank, ordered])).digest()
        if key not in self._known_priors:
            (found,) = self.log_probabilities([example.blank], [example._replace(answers=ordered)])
            self._known_priors[key] = found
        return [self._known_priors[key][ordered.index(answer)] for answer in example.answers]

    def log_probabilities(self, prompts: Sequence[Tokens], examples: Sequence[Example]) -> list[list[float]]:
        """Of each example's answers, after the prompt given for it."""
        found = self.network.likelihoods(self.network.read(prompts), [each.answers for each in examples])
        return [[likelihood.log_probability for likelihood in own] for own in found]
