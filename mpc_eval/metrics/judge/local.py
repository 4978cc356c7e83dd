"""A hub model as the judge: greedy answers in batches, with the likeliest tokens at each step."""

from collections.abc import Iterator, Sequence
from typing import Any

from mpc_eval.lm import loading
from mpc_eval.lm.client import Alternative, Answer, Token
from mpc_eval.metrics.judge.backends import ALTERNATIVES, Request

_BATCH_TOKENS = 8192  # prompts and the longest answers together
_VERDICT_TOKENS = 6  # room for a verdict and for what shows that it has ended


class LocalModel:
    """A language model, or an encoder-decoder such as Flan-T5, that answers requests."""

    def __init__(self, files: loading.ModelFiles, device: str | None) -> None:
        self._device = loading.choose_device(device)
        config = loading.load_config(files)
        self._has_encoder = config.is_encoder_decoder
        self._window = getattr(config.get_text_config(), "max_position_embeddings", None)
        self._tokenizer = loading.load_tokenizer(files, padding_side="right" if self._has_encoder else "left")
        if self._tokenizer.pad_token is None:
            self._tokenizer.pad_token = self._tokenizer.eos_token
        kind = "AutoModelForSeq2SeqLM" if self._has_encoder else "AutoModelForCausalLM"
        dtype = "float32" if self._device.type == "cpu" else "auto"
        self._network = loading.load_model(files, kind, self._device, dtype)
        ends = self._network.generation_config.eos_token_id
        self._ends = {self._tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])} - {None}
        self._lengths: dict[Request, int] = {}

    def fits(self, request: Request) -> bool:
        return self._room(request) >= min(_VERDICT_TOKENS, request.max_tokens)

    def batches(self, requests: Sequence[Request]) -> Iterator[list[Request]]:
        """Of like length, and with like room for their answers, so that none depends on its neighbours."""
        sizes = {request: (self._room(request), self._length(request)) for request in requests}
        batch: list[Request] = []
        for request in sorted(requests, key=sizes.__getitem__):
            room, length = sizes[request]
            if batch and (room != sizes[batch[0]][0] or (len(batch) + 1) * (room + length) > _BATCH_TOKENS):
                yield batch
                batch = []
            batch.append(request)
        yield batch

    def answer(self, batch: Sequence[Request]) -> list[Answer]:
        steps = []

        def record(_: Any, logits: Any) -> Any:
            steps.append(logits.float().log_softmax(-1).topk(ALTERNATIVES))
            return logits

        prompts = {"input_ids": [self._encode(request) for request in batch]}
        generated = self._network.generate(
            **self._tokenizer.pad(prompts, return_tensors="pt", return_attention_mask=True).to(self._device),
            max_new_tokens=self._room(batch[0]),
            do_sample=False,
            num_beams=1,
            repetition_penalty=1.0,
            logits_processor=[record],
            eos_token_id=sorted(self._ends),
            pad_token_id=self._tokenizer.pad_token_id,
        )
        likeliest = [(step.indices.tolist(), step.values.tolist()) for step in steps]
        answers = []
        for row, (request, ids) in enumerate(zip(batch, generated[:, -len(steps) :].tolist(), strict=True)):
            length = next((place for place, token in enumerate(ids) if token in self._ends), len(ids))
            tokens = [
                self._token(token, others[row], logprobs[row])
                for token, (others, logprobs) in zip(ids[:length], likeliest, strict=False)
            ]
            text = self._tokenizer.decode(ids[:length], skip_special_tokens=True).strip()
            cut = length == len(ids) and not request.opening
            answers.append(Answer(f"{request.opening} {text}".strip(), cut, tokens))
        return answers

    def _token(self, token: int, others: list[int], logprobs: list[float]) -> Token:
        decode = self._tokenizer.decode
        alternatives = [
            Alternative(decode([other]), logprob) for other, logprob in zip(others, logprobs, strict=True)
        ]
        return Token(decode([token]), top_logprobs=alternatives)

    def _room(self, request: Request) -> int:
        """How many tokens the answer may have."""
        wanted = _VERDICT_TOKENS if request.opening else request.max_tokens
        if self._window is None:
            return wanted
        return int(min(wanted, self._window - self._length(request)))

    def _length(self, request: Request) -> int:
        if request not in self._lengths:
            self._lengths[request] = len(self._encode(request))
        return self._lengths[request]

    def _encode(self, request: Request) -> list[int]:
        if self._tokenizer.chat_template:
            text = self._tokenizer.apply_chat_template(
                [{"role": "user", "content": request.prompt}],
                tokenize=False,
                add_generation_prompt=True,
                enable_thinking=False,
            )
            ids = self._tokenizer.encode(text + request.opening, add_special_tokens=False, verbose=False)
        else:
            ids = self._tokenizer.encode(f"{request.prompt}\n\n{request.opening}", verbose=False)
        return list(ids)
