"""Likelihoods and generation in token ids, for any architecture. ``prefix_tree`` is faster where it applies."""

import inspect
import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, Literal

import torch
from torch import Tensor

from mpc_eval.lm.base import GenerationConfig, Likelihood, Path, Tokens
from mpc_eval.lm.batching import by_length, token_budget
from mpc_eval.lm.decoding import Draft, extend

_MAX_BRANCHES = 16  # each holds a copy of its prompt's cache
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


def cache_argument(model: Any) -> str:
    """The name of the argument for cached keys and values, which transformers 5 renamed."""
    return "cache" if "cache" in inspect.signature(model.forward).parameters else "past_key_values"


class Network:
    """A causal or encoder-decoder model of transformers."""

    def __init__(self, model: Any) -> None:
        self.model = model
        self.has_encoder = bool(model.config.is_encoder_decoder)
        self.parameters = set(inspect.signature(model.forward).parameters)
        self.cache_name = cache_argument(model)

    @torch.inference_mode()
    def likelihoods(self, paths: Sequence[Path]) -> list[Likelihood]:
        by_prompt: dict[tuple[int, ...], list[Path]] = {}
        for path in paths:
            by_prompt.setdefault(tuple(path.prompt), []).append(path)
        batches, others = [], []
        for group in by_prompt.values():
            if len(group) > 1 and self._can_branch:
                starts = range(0, len(group), _MAX_BRANCHES)
                batches += [(group[start : start + _MAX_BRANCHES], self._branched_logits) for start in starts]
            else:  # the answers to one prompt stay together, so that an encoder reads it once
                others += group
        lengths = [len(path.prompt) + len(path.answer) * (not self.has_encoder) for path in others]
        for places in by_length(lengths, token_budget(self.model.device)):
            batches.append(([others[place] for place in places], self._answer_logits))
        found: dict[int, Likelihood] = {}
        for batch, compute in batches:
            found.update(zip(map(id, batch), _scored(compute(batch), batch), strict=True))
        return [found[id(path)] for path in paths]

    def agrees_with_plain(self, score: Callable[[list[Path]], list[Likelihood]]) -> bool:
        """Test a shortcut on a small example, since not every architecture supports it."""
        paths = [Path([3, 4], [5, 6, 7, 8]), Path([3, 4], [9, 7, 5, 3])]
        with torch.inference_mode():
            (expected,) = _scored(self._answer_logits(paths[1:]), paths[1:])
            try:
                found = score(paths)[1]
            except Exception:  # models refuse a mask or a cache with errors of many types
                return False
        tolerance = 1e-4 if self.model.dtype == torch.float32 else 3e-2
        return math.isclose(found.log_probability, expected.log_probability, rel_tol=tolerance)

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
        logits = self.model(
            tokens, attention_mask=torch.ones_like(tokens), use_cache=False, **self._last_logits(needed)
        ).logits
        skipped = tokens.shape[1] - logits.shape[1]
        return torch.cat(
            [
                own[len(path.prompt) - 1 - skipped :][: len(path.answer)]
                for own, path in zip(logits, paths, strict=True)
            ]
        )

    @cached_property
    def _can_branch(self) -> bool:
        return not self.has_encoder and self.agrees_with_plain(
            lambda paths: _scored(self._branched_logits(paths), paths)
        )

    def _branched_logits(self, paths: Sequence[Path]) -> Tensor:
        """Like ``_answer_logits``, for answers to one prompt. The prompt is read once, and its cache is copied."""
        prompt, _ = self.padded([paths[0].prompt], "right")
        output = self.model(prompt, use_cache=True, **self._last_logits(1))
        cache = output[self.cache_name]
        cache.reorder_cache(prompt.new_zeros(len(paths)))
        answers, _ = self.padded([path.answer[:-1] or [0] for path in paths], "right")
        later = self.model(answers, use_cache=True, **{self.cache_name: cache}).logits
        logits = torch.cat([output.logits[:, -1:].expand(len(paths), -1, -1), later], dim=1)
        return torch.cat([own[: len(path.answer)] for own, path in zip(logits, paths, strict=True)])

    def _last_logits(self, count: int) -> dict[str, int]:
        return {"logits_to_keep": count} if "logits_to_keep" in self.parameters else {}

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


def _scored(logits: Tensor, paths: Sequence[Path]) -> list[Likelihood]:
    return score_tokens(logits, range(len(logits)), [path.answer for path in paths])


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
