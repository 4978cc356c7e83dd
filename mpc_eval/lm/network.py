"""Likelihoods and generation in token ids, in padded batches. This works with every architecture."""

import inspect
from collections.abc import Sequence
from typing import Any, Literal

import torch
from torch import Tensor

from mpc_eval.lm.base import GenerationConfig, Likelihood, Path, Tokens
from mpc_eval.lm.batching import by_length, token_budget
from mpc_eval.lm.decoding import Draft, extend

# A model's own generation settings must not change the distribution that is measured.
_PLAIN_GENERATION = {
    "do_sample": False,
    "num_beams": 1,
    "repetition_penalty": 1.0,
    "no_repeat_ngram_size": 0,
    "min_length": 0,
    "max_length": None,
    "forced_bos_token_id": None,
    "forced_eos_token_id": None,
    "eos_token_id": None,
    "pad_token_id": 0,
}


class Network:
    """A causal or encoder-decoder model of transformers."""

    def __init__(self, model: Any) -> None:
        self.model = model
        self.has_encoder = bool(model.config.is_encoder_decoder)
        self.parameters = set(inspect.signature(model.forward).parameters)

    @torch.inference_mode()
    def likelihoods(self, paths: Sequence[Path]) -> list[Likelihood]:
        found: dict[int, Likelihood] = {}
        # The answers to one prompt stay together, so that an encoder reads it once.
        order = sorted(range(len(paths)), key=paths.__getitem__)
        lengths = [
            len(paths[index].prompt) + len(paths[index].answer) * (not self.has_encoder) for index in order
        ]
        for places in by_length(lengths, token_budget(self.model.device)):
            batch = [paths[order[place]] for place in places]
            logits = self._answer_logits(batch)
            scores = score_tokens(logits, range(len(logits)), [path.answer for path in batch])
            found.update(zip((order[place] for place in places), scores, strict=True))
        return [found[index] for index in range(len(paths))]

    @torch.inference_mode()
    def generate(self, drafts: Sequence[Draft], config: GenerationConfig) -> None:
        """Finish the drafts as one batch, and score their references."""
        scored = [(draft, Path(draft.prompt, draft.reference)) for draft in drafts if draft.reference]
        for (draft, _), found in zip(scored, self.likelihoods([path for _, path in scored]), strict=True):
            draft.likelihood = found
        unfinished = [draft for draft in drafts if not draft.finished]
        # A causal model that cannot be given positions might count the padding, so it gets one prompt at a time.
        can_pad = self.has_encoder or "position_ids" in self.parameters
        for batch in [unfinished] if can_pad and unfinished else [[draft] for draft in unfinished]:
            self._generate(batch, config)

    def forget(self) -> None:
        """Drop everything that was computed with the current weights."""

    def _generate(self, drafts: Sequence[Draft], config: GenerationConfig) -> None:
        """The drafts record their own tokens. The output of ``generate`` is ignored, since it may run an extra step."""

        def choose(_: Tensor, logits: Tensor) -> Tensor:
            return torch.full_like(logits, -torch.inf).scatter(1, extend(drafts, logits, config), 0.0)

        def finished(tokens: Tensor, _: Tensor, **__: object) -> Tensor:
            return torch.tensor([draft.finished for draft in drafts], device=tokens.device)

        tokens, mask = self.padded(
            [draft.prompt for draft in drafts], "right" if self.has_encoder else "left"
        )
        self.model.generate(
            input_ids=tokens,
            attention_mask=mask,
            max_new_tokens=max(draft.max_tokens for draft in drafts),
            logits_processor=[choose],
            stopping_criteria=[finished],
            **_PLAIN_GENERATION,
        )

    def _answer_logits(self, paths: Sequence[Path]) -> Tensor:
        """The logits before each token of each answer, [token, vocabulary]."""
        if self.has_encoder:
            rows: dict[tuple[int, ...], int] = {}
            index = [rows.setdefault(tuple(path.prompt), len(rows)) for path in paths]
            tokens, mask = self.padded(list(rows), "right")
            encoded = self.model.get_encoder()(input_ids=tokens, attention_mask=mask)[0]
            first = self.model.generation_config.decoder_start_token_id
            answers, _ = self.padded([[first, *path.answer[:-1]] for path in paths], "right")
            logits = self.model(
                encoder_outputs=(encoded[index],), attention_mask=mask[index], decoder_input_ids=answers
            ).logits
            return torch.cat([own[: len(path.answer)] for own, path in zip(logits, paths, strict=True)])
        # Padding on the right needs no mask, since no token attends to later ones.
        tokens, _ = self.padded([path.prompt + path.answer[:-1] for path in paths], "right")
        needed = tokens.shape[1] + 1 - min(len(path.prompt) for path in paths)
        last_only = {"logits_to_keep": needed} if "logits_to_keep" in self.parameters else {}
        logits = self.model(
            tokens, attention_mask=torch.ones_like(tokens), use_cache=False, **last_only
        ).logits
        skipped = tokens.shape[1] - logits.shape[1]
        return torch.cat(
            [
                own[len(path.prompt) - 1 - skipped :][: len(path.answer)]
                for own, path in zip(logits, paths, strict=True)
            ]
        )

    def padded(self, rows: Sequence[Sequence[int]], side: Literal["left", "right"]) -> tuple[Tensor, Tensor]:
        """The tokens and their mask, each [row, token]."""
        width = max(map(len, rows))
        tokens = torch.zeros(len(rows), width, dtype=torch.long)
        mask = torch.zeros_like(tokens)
        for number, row in enumerate(rows):
            place = slice(width - len(row), width) if side == "left" else slice(len(row))
            tokens[number, place] = torch.tensor(row)
            mask[number, place] = 1
        return tokens.to(self.model.device), mask.to(self.model.device)


def score_tokens(logits: Tensor, rows: Sequence[int], answers: Sequence[Tokens]) -> list[Likelihood]:
    """The likelihood of each answer. ``rows`` gives the row of ``logits`` that predicts each token of each answer."""
    index = torch.tensor(rows, dtype=torch.long, device=logits.device)
    tokens = torch.tensor(
        [token for answer in answers for token in answer], dtype=torch.long, device=logits.device
    )
    log_probabilities = logits.log_softmax(1, dtype=torch.float32)
    picked = log_probabilities[index, tokens]
    correct = picked == log_probabilities.amax(1)[index]
    lengths = [len(answer) for answer in answers]
    return [
        Likelihood(float(own.double().sum()), len(own), int(hits.sum()))
        for own, hits in zip(picked.cpu().split(lengths), correct.cpu().split(lengths), strict=True)
    ]
