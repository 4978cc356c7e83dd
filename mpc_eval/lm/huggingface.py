"""The back end for a model of transformers that runs in this process."""

import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from mpc_eval.lm import hub, loading
from mpc_eval.lm.base import (
    LM,
    Alternative,
    Completion,
    GenerationConfig,
    Likelihood,
    ModelOptions,
    OnCompletion,
    Path,
    Prompt,
    Token,
)
from mpc_eval.lm.batching import by_length
from mpc_eval.lm.chat_template import ChatTemplate
from mpc_eval.support.errors import InputError

if TYPE_CHECKING:
    from mpc_eval.lm.decoding import Draft
    from mpc_eval.lm.network import Network

# Batches of longer sequences than this have fewer rows, so that the batch size bounds the memory.
_TOKENS_PER_ROW = 512


class HuggingFace(LM):
    """A causal or encoder-decoder model, or a peft adapter of one, in a folder or on the hub."""

    reproducible = True
    has_likelihoods = True

    def __init__(self, model: Any, options: ModelOptions) -> None:
        self.files = hub.resolve(str(model))
        self.options = options
        self.name = self.files.name
        self.identity = f"{self.name}@{self.files.revision} {options.precision}"

    @staticmethod
    def accepts(model: object, options: ModelOptions) -> bool:
        return isinstance(model, str | PurePath)

    @cached_property
    def model(self) -> Any:
        has_encoder = loading.load_config(self.files).is_encoder_decoder
        kind = "AutoModelForSeq2SeqLM" if has_encoder else "AutoModelForCausalLM"
        device = loading.choose_device(self.options.device)
        return loading.load_model(self.files, kind, device, loading.DTYPES[self.options.precision])

    @cached_property
    def tokenizer(self) -> Any:
        return loading.load_tokenizer(self.files)

    @cached_property
    def template(self) -> ChatTemplate:
        return ChatTemplate(self.tokenizer, self.model)

    @cached_property
    def network(self) -> "Network":
        loading.require_causal(self.model, self.name)
        from mpc_eval.lm.prefix_tree import fastest_network

        return fastest_network(self.model)

    @cached_property
    def context_window(self) -> int:
        return getattr(self.model.config.get_text_config(), "max_position_embeddings", None) or 10**9

    def close(self) -> None:
        for name in ("model", "network"):
            vars(self).pop(name, None)

    @contextmanager
    def running(self) -> Iterator["Network"]:
        with loading.memory_hint(self.name):
            yield self.network

    def loglikelihood(self, requests: Sequence[tuple[Prompt, str]]) -> list[Likelihood]:
        template = self.template
        paths = []
        previous, text, tokens = None, "", list[int]()
        for prompt, answer in requests:
            if prompt != previous:
                previous, text = prompt, template.text(prompt)
                tokens = template.prompt_tokens(text)
            paths.append(Path(tokens, template.answer_tokens(text, answer)))
            if len(paths[-1].answer) > self._room(tokens):
                # Truncating the prompt would give this model a different test than other models get.
                raise InputError(self._too_long(len(tokens), len(paths[-1].answer)))
        with self.running() as network:
            return network.likelihoods(paths)

    def generate(
        self, prompts: Sequence[Prompt], config: GenerationConfig, on_completion: OnCompletion | None = None
    ) -> list[Completion]:
        drafts = [self._draft(prompt, config) for prompt in prompts]
        completions: dict[int, Completion] = {}

        def finish(index: int, completion: Completion) -> None:
            completions[index] = completion
            if on_completion:
                on_completion(index, completion)

        for index, draft in enumerate(drafts):
            needed = max(len(draft.reference or ()), min(config.max_tokens, 1))
            if needed > self._room(draft.prompt):
                finish(index, Completion("", error=self._too_long(len(draft.prompt), needed)))
        fitting = [index for index in range(len(drafts)) if index not in completions]
        size = self.options.batch_size
        lengths = [len(drafts[index].prompt) for index in fitting]
        for places in by_length(lengths, size * _TOKENS_PER_ROW, size, max_padding=1):
            batch = [fitting[place] for place in places]
            with self.running() as network:
                network.generate([drafts[index] for index in batch], config)
            for index in batch:
                finish(index, self._completion(prompts[index], drafts[index], config))
        return [completions[index] for index in range(len(prompts))]

    def _room(self, prompt: Sequence[int]) -> int:
        """How many tokens an answer can have."""
        room = self.context_window - len(prompt)
        return self.context_window - 1 if self.template.has_encoder and room >= 0 else room

    def _too_long(self, prompt: int, answer: int) -> str:
        return (
            f"a prompt of {prompt:,} tokens and an answer of {answer:,} are longer than the context window of "
            f"{self.name}, which is {self.context_window:,} tokens"
        )

    def _draft(self, prompt: Prompt, config: GenerationConfig) -> "Draft":
        text = self.template.text(prompt)
        from mpc_eval.lm.decoding import Draft

        tokens = self.template.prompt_tokens(text)
        return Draft(
            tokens,
            min(config.max_tokens, self._room(tokens)),
            partial(self.template.has_ended, single_line=config.single_line),
            random.Random(None if config.seed is None else ascii((config.seed, prompt.id, text))),
            None if prompt.reference is None else self.template.answer_tokens(text, prompt.reference),
        )

    def _completion(self, prompt: Prompt, draft: "Draft", config: GenerationConfig) -> Completion:
        truncated = bool(draft.tokens) and not draft.ended
        if truncated and draft.max_tokens < config.max_tokens:
            return Completion("", error=self._too_long(len(draft.prompt), config.max_tokens))
        decode = self.tokenizer.decode
        tokens = [
            Token(
                decode([token]), top_logprobs=[Alternative(decode([other]), value) for other, value in others]
            )
            for token, others in zip(draft.tokens, draft.alternatives, strict=False)
        ]
        text = f"{prompt.prefill or ''} {self.template.decode(draft.tokens, config.single_line)}".strip()
        completion = Completion(text, truncated, tokens, likelihood=draft.likelihood)
        # A local model has no hidden reasoning, so an empty text is its real answer.
        return completion.checked() if text else completion


class LoadedModel(HuggingFace):
    """A model and its tokeniser that the caller has loaded. Its device, precision and weights are not changed."""

    reproducible = False  # the caller may continue to train it

    def __init__(self, model: Any, options: ModelOptions) -> None:
        self._given, self.tokenizer = model
        self.model = self._given
        if hasattr(self._given, "get_base_model") and not self._given.active_peft_config.is_prompt_learning:
            self.model = self._given.get_base_model()  # peft has put the adapter's layers inside it
        self.options = options
        self.name = self.model.config.name_or_path or type(self.model).__name__
        self.identity = f"{self.name} in memory, {str(self.model.dtype).removeprefix('torch.')}"

    @staticmethod
    def accepts(model: object, options: ModelOptions) -> bool:
        return isinstance(model, tuple) and len(model) == 2 and hasattr(model[0], "generation_config")

    def close(self) -> None:
        vars(self).pop("network", None)

    @contextmanager
    def running(self) -> Iterator["Network"]:
        modes = {module: module.training for module in self._given.modules()}
        self._given.eval()
        try:
            with super().running() as network:
                network.forget()
                yield network
        finally:
            for module, training in modes.items():
                module.training = training
