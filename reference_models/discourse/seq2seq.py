"""The paper's planner: an encoder-decoder with control tokens, whose target is ``<act> reply``."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy
from transformers import AutoModelForSeq2SeqLM, GenerationConfig
from transformers.modeling_outputs import BaseModelOutput

from mpc_eval import InputError
from reference_models.corpora.conversation import Corpus, Target
from reference_models.discourse import pretrained, stepwise
from reference_models.discourse.linearise import Lineariser, Markers
from reference_models.discourse.planner import Part, Planner, PlannerSettings
from reference_models.discourse.roles import hint
from reference_models.discourse.stepwise import Encoded
from reference_models.model import Row, merge_rows
from reference_models.settings import Decoding

_ENCODED_TOKENS = 768
_SCORED_ROWS = 16
"""How many rows are scored at once. The logits of a whole batch would take gigabytes."""


class Example(NamedTuple):
    source: list[int]
    target: list[int]


class Batch(NamedTuple):
    source: Tensor  # (batch, source length)
    source_mask: Tensor
    target: Tensor  # (batch, target length)
    target_mask: Tensor


class Seq2SeqPlanner(Planner[Example, Batch]):
    """Predicts the act of the next reply with its first token, and then writes the reply."""

    def __init__(
        self, settings: PlannerSettings, network: Any, words: pretrained.Words, acts: Sequence[str]
    ) -> None:
        super().__init__(settings, network, acts)
        self.words = words
        self.markers = Markers(words.size, tuple(acts), settings.turns)
        room = settings.source_tokens - len(words.begin) - 1
        self.lineariser = Lineariser(self.markers, words.separator, room, settings.discourse != "none")
        # BART was pretrained to write <s> after its start token; that is given, and not part of the target.
        self.prompt = [network.config.decoder_start_token_id, *words.begin]
        # A summariser's stored settings (beams, banned repeats, a forced <s>) must not steer our decoding.
        network.generation_config = GenerationConfig(
            decoder_start_token_id=self.prompt[0], eos_token_id=words.separator, pad_token_id=words.pad
        )

    @classmethod
    def create(cls, settings: PlannerSettings, corpus: Corpus) -> Self:
        causal_only = ["addressee", "persona", "persona_tokens", "lora_rank", "lora_layers"]
        settings.refuse(causal_only, "a causal language model")
        network, words = pretrained.fetch(
            AutoModelForSeq2SeqLM, settings.pretrained, corpus, settings.dropout
        )
        pretrained.check_positions(network, max(settings.source_tokens, settings.target_tokens + 1))
        planner = cls(settings, network, words, corpus.acts())
        planner.count_acts(corpus)
        planner._add_markers()
        return planner

    @torch.no_grad()
    def _add_markers(self) -> None:
        """Give each control token a vector: half shared with its kind, half its own.

        transformers starts all new tokens at the mean, where a short run cannot distinguish them.
        An act's own half is the vector of its name.
        """
        markers = self.markers
        self.network.resize_token_embeddings(markers.end, mean_resizing=False)
        layers = [self.network.get_input_embeddings(), self.network.get_output_embeddings()]
        for table in {id(layer.weight): layer.weight for layer in layers}.values():
            spread, mean = torch.std_mean(table[: markers.first], dim=0)
            own = torch.randn(markers.end - markers.first, len(mean)) * spread
            for row, name in enumerate(self.words.encode(act.replace("_", " ") for act in markers.acts)):
                own[row] = (table[name] - mean).sum(0) / max(1, len(name)) ** 0.5
            sizes = torch.tensor([len(markers.acts) + 1, markers.turns + 1, markers.turns + 1])
            shared = (torch.randn(3, len(mean)) * spread).repeat_interleave(sizes, dim=0)
            table[markers.first :] = mean + (own + shared) / 2**0.5

    @classmethod
    def restore(cls, settings: PlannerSettings, assets: Mapping[str, Any]) -> Self:
        planner = cls(settings, *pretrained.rebuild(AutoModelForSeq2SeqLM, assets), assets["acts"])
        planner.act_counts = assets.get("act_counts")
        return planner

    def assets(self) -> dict[str, Any]:
        return pretrained.describe(self.network, self.words) | super().assets()

    def examples(self, corpus: Corpus, targets: Sequence[Target]) -> list[Example]:
        examples: list[Example] = []
        current, texts, end = None, list[list[int]](), self.words.separator
        for target in targets:
            conversation, position = target
            if conversation is not current:
                current, texts = conversation, self.words.encode(turn.text for turn in conversation.turns)
            source = self._source(target, texts)
            act = [self.markers.act(conversation.turns[position].act)] if self.plans_act else []
            # Every setting gets the same reply tokens, so PPLs are comparable. A truncated reply has no end token.
            reply = [*texts[position], end][: self.settings.target_tokens - 1]
            examples.append(Example([*self.words.begin, *source, end], act + reply))
        return examples

    def _source(self, target: Target, texts: Sequence[Sequence[int]]) -> list[int]:
        lineariser, hinted = self.lineariser, []
        if self.settings.hints:
            hinted = self.words.encode([hint(target, lineariser.with_acts)])[0][: lineariser.limit // 3]
            lineariser = replace(lineariser, limit=lineariser.limit - len(hinted))
        return lineariser.source(target.conversation.turns, texts, target.position) + hinted

    def length(self, example: Example) -> int:
        # A target token passes through the output layer too, and costs about two source tokens.
        return len(example.source) + 2 * len(example.target)

    def collate(self, examples: Sequence[Example]) -> Batch:
        sources, targets = zip(*examples, strict=True)
        return Batch(*self.words.padded(sources), *self.words.padded(targets))

    def target_size(self, example: Example) -> tuple[int, int]:
        acts = int(self.markers.first <= example.target[0] < self.markers.unknown_act)
        return acts, len(example.target) - acts

    def token_losses(self, batch: Batch) -> tuple[Tensor, Tensor]:
        gold = batch.target[batch.target_mask]  # (tokens,)
        losses = cross_entropy(self._logits(self._encode(batch), batch), gold, reduction="none")
        is_act = (gold >= self.markers.first) & (gold < self.markers.unknown_act)
        return losses, torch.where(is_act, Part.ACT, Part.TEXT)

    def _encode(self, batch: Batch) -> Encoded:
        # On a CPU, a few rows at a time stay in the processor's cache, and their memory is reused.
        in_pieces = batch.source.is_cpu and not torch.is_grad_enabled()
        rows = max(1, _ENCODED_TOKENS // batch.source.shape[1]) if in_pieces else len(batch.source)
        pieces = zip(batch.source.split(rows), batch.source_mask.split(rows), strict=True)
        states = torch.cat(
            [self.network.get_encoder()(source, attention_mask=mask)[0] for source, mask in pieces]
        )
        return Encoded(self.network, states, batch.source_mask)

    def _prompted(self, tokens: Tensor) -> Tensor:
        return torch.cat([tokens.new_tensor(self.prompt).expand(len(tokens), -1), tokens], dim=1)

    def _logits(self, encoded: Encoded, batch: Batch) -> Tensor:
        """Teacher-forced logits of the real target tokens, (tokens, vocabulary)."""
        # The output layer is the costliest, so the hook keeps padding out of it.
        with self.network.get_output_embeddings().register_forward_pre_hook(
            lambda _, hidden: hidden[0][:, len(self.prompt) - 1 :][batch.target_mask],
            prepend=True,  # before the hook of oneDNN, whose tensors cannot be indexed
        ):
            return encoded.logits(self._prompted(batch.target[:, :-1]))

    def _act_logits(self, encoded: Encoded, batch: Batch) -> Tensor:
        """(batch, acts). The first step reads no target token."""
        first = batch._replace(target=batch.target[:, :1], target_mask=batch.target_mask[:, :1])
        return self._acts_of(self._logits(encoded, first))

    def _acts_of(self, logits: Tensor) -> Tensor:
        return logits[:, self.markers.first : self.markers.unknown_act]

    def score(self, batch: Batch) -> list[Row]:
        return self._score(self._encode(batch), batch)

    def decode(self, batch: Batch, decoding: Decoding) -> list[Row]:
        return self._decode(self._encode(batch), batch, decoding)

    def decode_and_score(self, batch: Batch, decoding: Decoding) -> list[Row]:
        encoded = self._encode(batch)
        return merge_rows(self._decode(encoded, batch, decoding), self._score(encoded, batch))

    def _score(self, encoded: Encoded, batch: Batch) -> list[Row]:
        """The act's unweighted loss counts in ``nll`` but not in ``n_tokens``. Hits follow the model's own act."""
        rows, skip = list[Row](), int(self.plans_act)
        for start in range(0, len(batch.target), _SCORED_ROWS):
            some = slice(start, start + _SCORED_ROWS)
            part, piece = encoded[some], Batch(*(tensor[some] for tensor in batch))
            gold, lengths = piece.target[piece.target_mask], piece.target_mask.sum(1).tolist()
            logits = self._logits(part, piece)
            losses = cross_entropy(logits, gold, reduction="none").split(lengths)
            hits = list((logits.argmax(1) == gold).split(lengths))
            if self.plans_act:
                planned = self._acts_of(torch.stack([row[0] for row in logits.split(lengths)])).argmax(1)
                for row, own_hits in self._hits_after(self.markers.first + planned, part, piece):
                    hits[row] = own_hits
            rows += [
                {"nll": loss.sum().item(), "n_tokens": len(hit) - skip, "n_correct": int(hit[skip:].sum())}
                for loss, hit in zip(losses, hits, strict=True)
            ]
        return rows

    def _hits_after(self, acts: Tensor, encoded: Encoded, batch: Batch) -> Iterator[tuple[int, Tensor]]:
        """For each row whose gold act is not the one given, which of its tokens are top-1 hits after that one."""
        if wrong := (acts != batch.target[:, 0]).nonzero()[:, 0].tolist():
            again = Batch(*(tensor[wrong] for tensor in batch))
            again.target[:, 0] = acts[wrong]
            hits = self._logits(encoded[wrong], again).argmax(1) == again.target[again.target_mask]
            yield from zip(wrong, hits.split(again.target_mask.sum(1).tolist()), strict=True)

    def _plan(self, encoded: Encoded, batch: Batch, decoding: Decoding) -> Tensor:
        """The act token of each reply, (batch,)."""
        gold = (batch.target[:, 0] - self.markers.first).tolist()
        chosen = self.choose_acts(lambda: self._act_logits(encoded, batch), gold, decoding)
        return self.markers.first + batch.target.new_tensor(chosen)

    def _decode(self, encoded: Encoded, batch: Batch, decoding: Decoding) -> list[Row]:
        self.check_decoding(decoding)
        if decoding.strategy == "mmi":
            raise InputError(
                "decoding.strategy: an encoder-decoder planner has no mmi; choose greedy, beam or sample"
            )
        pretrained.check_positions(self.network, decoding.max_tokens + len(self.prompt) + 1)
        acts = self._plan(encoded, batch, decoding)[:, None] if self.plans_act else batch.target[:, :0]
        prompt, end = self._prompted(acts), self.words.separator
        suppressed = sorted({*self.words.special, *range(self.markers.first, self.markers.end)} - {end})
        if decoding.strategy == "beam":
            tokens = self.network.generate(
                encoder_outputs=BaseModelOutput(encoded.states),
                attention_mask=batch.source_mask,
                decoder_input_ids=prompt,
                max_new_tokens=decoding.max_tokens,
                suppress_tokens=suppressed,
                num_beams=decoding.beams,
            )[:, prompt.shape[1] :]
        else:
            tokens = stepwise.generate(encoded, prompt, end, suppressed, decoding)
        rows: list[Row] = [{"prediction": text} for text in self.words.decode(tokens.tolist())]
        if self.plans_act:
            for row, act in zip(rows, acts[:, 0].tolist(), strict=True):
                row["predicted_act"] = self.acts[act - self.markers.first]
        return rows
