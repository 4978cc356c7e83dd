"""The planner: a stock encoder-decoder whose target is ``<act> reply``."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal, NamedTuple, Self

import torch
from msgspec import Meta
from torch import Tensor
from torch.nn.functional import cross_entropy
from transformers import AutoModelForSeq2SeqLM, GenerationConfig
from transformers.modeling_outputs import BaseModelOutput

from mpc_eval import InputError
from mpc_eval.support.errors import unknown
from reference_models.corpora.conversation import Corpus, Target, act_label
from reference_models.discourse import pretrained
from reference_models.discourse.linearise import Lineariser, Markers
from reference_models.discourse.roles import hint
from reference_models.model import Model, Row
from reference_models.settings import Count, Decoding, Positive, Settings, Share

# A short run overrates the rarest acts, and dividing by their true frequency would make them the only plans.
_LEAST_FREQUENCY = 0.01


class PlannerSettings(Settings, frozen=True):
    pretrained: str = "facebook/bart-base"
    discourse: Literal["full", "source", "none"] = "full"
    """Acts in source and target; in the source only; nowhere."""
    alpha: Positive = 100.0
    source_tokens: Annotated[int, Meta(ge=16)] = 1024
    target_tokens: Annotated[int, Meta(ge=2)] = 64
    turns: Count = 64
    """The most turns in one source, and so the number of utterance ids."""
    dropout: Share | None = None
    """Left out, the pretrained model's own."""
    hints: bool = False
    """Whether the source ends with the reply's place in its thread, in words. The paper's does not."""


class Example(NamedTuple):
    source: list[int]
    target: list[int]


class Batch(NamedTuple):
    source: Tensor  # (batch, source length)
    source_mask: Tensor
    target: Tensor  # (batch, target length)
    target_mask: Tensor


class Planner(Model[Example, Batch]):
    """Names the act of the next reply with its first token, and then writes the reply."""

    settings_type = PlannerSettings

    def __init__(
        self, settings: PlannerSettings, network: Any, words: pretrained.Words, acts: Sequence[str]
    ) -> None:
        super().__init__()
        self.settings, self.network, self.words = settings, network, words
        self.act_counts: Mapping[str, int] | None = None
        """Over the training replies."""
        self.plans = settings.discourse == "full"
        self.markers = Markers(words.size, tuple(acts), settings.turns)
        room = settings.source_tokens - len(words.begin) - 1
        self.lineariser = Lineariser(self.markers, words.separator, room, settings.discourse != "none")
        # BART was pretrained to write <s> after its start token; that is given, and no part of the target.
        self.prompt = [network.config.decoder_start_token_id, *words.begin]
        # A summariser's stored settings (beams, banned repeats, a forced <s>) must not steer our decoding.
        network.generation_config = GenerationConfig(
            decoder_start_token_id=self.prompt[0], eos_token_id=words.separator, pad_token_id=words.pad
        )

    @classmethod
    def create(cls, settings: PlannerSettings, corpus: Corpus) -> Self:
        if settings.discourse != "none" and not corpus.acts():
            raise InputError(
                f"the train split of corpus {corpus.name!r} has no acts; "
                "add them with `mpc-models label`, or --set model.discourse=none"
            )
        network, words = pretrained.fetch(
            AutoModelForSeq2SeqLM, settings.pretrained, corpus, settings.dropout
        )
        pretrained.check_positions(network, max(settings.source_tokens, settings.target_tokens + 1))
        planner = cls(settings, network, words, corpus.acts())
        planner.act_counts = Counter(target.turn.act for target in corpus.targets("train") if target.turn.act)
        planner._add_markers()
        return planner

    @torch.no_grad()
    def _add_markers(self) -> None:
        """Give each control token a vector: half shared with its kind, half its own.

        The stock way starts all new tokens at the mean, where a short run cannot tell one from another.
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
        acts = {"acts": self.markers.acts, "act_counts": self.act_counts}
        return pretrained.describe(self.network, self.words) | acts

    def examples(self, corpus: Corpus, targets: Sequence[Target]) -> list[Example]:
        examples: list[Example] = []
        current, texts, end = None, list[list[int]](), self.words.separator
        for target in targets:
            conversation, position = target
            if conversation is not current:
                current, texts = conversation, self.words.encode(turn.text for turn in conversation.turns)
            source = self._source(target, texts)
            act = [self.markers.act(conversation.turns[position].act)] if self.plans else []
            # Every setting gets the same reply tokens, so their PPLs compare. A cut reply has no end token.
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

    def weights(self, examples: Sequence[Example]) -> dict[str, float]:
        """Both parts are divided by the sum of the class weights: alpha for an act, 1 for any other token."""
        acts = sum(self.markers.first <= example.target[0] < self.markers.unknown_act for example in examples)
        total = sum(len(example.target) for example in examples) + (self.settings.alpha - 1) * acts
        return {"act": total, "text": total}

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        gold = batch.target[batch.target_mask]  # (tokens,)
        losses = cross_entropy(self._logits(self._encode(batch), batch), gold, reduction="none")
        is_act = (gold >= self.markers.first) & (gold < self.markers.unknown_act)
        return {"act": self.settings.alpha * losses[is_act].sum(), "text": losses[~is_act].sum()}

    def _encode(self, batch: Batch) -> Tensor:
        states: Tensor = self.network.get_encoder()(batch.source, attention_mask=batch.source_mask)[0]
        return states  # (batch, source length, width)

    def _prompted(self, tokens: Tensor) -> Tensor:
        return torch.cat([tokens.new_tensor(self.prompt).expand(len(tokens), -1), tokens], dim=1)

    def _logits(self, states: Tensor, batch: Batch) -> Tensor:
        """Teacher-forced logits of the real target tokens, (tokens, vocabulary)."""
        # The output layer is the costliest, so the hook keeps padding out of it.
        with self.network.get_output_embeddings().register_forward_pre_hook(
            lambda _, hidden: hidden[0][:, len(self.prompt) - 1 :][batch.target_mask]
        ):
            logits: Tensor = self.network(
                encoder_outputs=BaseModelOutput(states),
                attention_mask=batch.source_mask,
                decoder_input_ids=self._prompted(batch.target[:, :-1]),
                use_cache=False,
            ).logits
        return logits.float()

    def _act_logits(self, states: Tensor, batch: Batch) -> Tensor:
        """(batch, acts). The first step reads no target token."""
        first = batch._replace(target=batch.target[:, :1], target_mask=batch.target_mask[:, :1])
        return self._acts_of(self._logits(states, first))

    def _acts_of(self, logits: Tensor) -> Tensor:
        return logits[:, self.markers.first : self.markers.unknown_act]

    def score(self, batch: Batch) -> list[Row]:
        """The act's plain loss counts in ``nll``, not in ``n_tokens``; hits follow the model's own act."""
        states, rows, skip = self._encode(batch), list[Row](), int(self.plans)
        # A few rows at a time: the logits of a whole batch would take gigabytes.
        for part, *fields in zip(*(tensor.split(16) for tensor in [states, *batch]), strict=True):
            piece = Batch(*fields)
            gold, lengths = piece.target[piece.target_mask], piece.target_mask.sum(1).tolist()
            logits = self._logits(part, piece)
            losses = cross_entropy(logits, gold, reduction="none").split(lengths)
            hits = list((logits.argmax(1) == gold).split(lengths))
            if self.plans:
                planned = self._acts_of(torch.stack([row[0] for row in logits.split(lengths)])).argmax(1)
                for row, own_hits in self._hits_after(self.markers.first + planned, part, piece):
                    hits[row] = own_hits
            rows += [
                {"nll": loss.sum().item(), "n_tokens": len(hit) - skip, "n_correct": int(hit[skip:].sum())}
                for loss, hit in zip(losses, hits, strict=True)
            ]
        return rows

    def _hits_after(self, acts: Tensor, states: Tensor, batch: Batch) -> Iterator[tuple[int, Tensor]]:
        """For each row whose gold act is not the one given, which of its tokens are top-1 hits after that one."""
        if wrong := (acts != batch.target[:, 0]).nonzero()[:, 0].tolist():
            again = Batch(*(tensor[wrong] for tensor in batch))
            again.target[:, 0] = acts[wrong]
            hits = self._logits(states[wrong], again).argmax(1) == again.target[again.target_mask]
            yield from zip(wrong, hits.split(again.target_mask.sum(1).tolist()), strict=True)

    def _balanced(self, logits: Tensor, balance: float) -> Tensor:
        """Logits (batch, acts) that favour rare acts, which are seldom the likeliest."""
        if not balance:
            return logits
        if self.act_counts is None:
            raise InputError("decoding.act_balance: this checkpoint holds no counts of acts; train it again")
        # An act that no reply has, such as a first post's, must not gain the most of all.
        counts = logits.new_tensor([self.act_counts.get(act, torch.inf) for act in self.markers.acts])
        return logits - balance * counts.clamp(min=_LEAST_FREQUENCY * sum(self.act_counts.values())).log()

    def _plan(self, states: Tensor, batch: Batch, decoding: Decoding) -> Tensor:
        """The act token of each reply, (batch,)."""
        markers = self.markers
        wanted = {act_label(act): act for act in markers.acts}.get(label := act_label(decoding.act), label)
        if wanted in markers.act_ids:
            return torch.full_like(batch.target[:, 0], markers.act(wanted))
        if wanted not in (ways := ["likeliest", "sample", "gold"]):
            raise unknown("act", decoding.act, [*ways, *markers.acts])
        logits = self._balanced(self._act_logits(states, batch), decoding.act_balance)
        if wanted == "sample":
            return markers.first + (logits / decoding.temperature).softmax(1).multinomial(1)[:, 0]
        likeliest, gold = markers.first + logits.argmax(1), batch.target[:, 0]
        return likeliest if wanted == "likeliest" else gold.where(gold != markers.unknown_act, likeliest)

    def decode(self, batch: Batch, decoding: Decoding) -> list[Row]:
        if not self.plans and decoding.act != "likeliest":
            raise InputError(
                "this model plans no act, so none can be chosen; use one trained with full discourse"
            )
        if decoding.strategy == "mmi":
            raise InputError(
                "decoding.strategy: mmi is for the persona networks; choose greedy, beam or sample"
            )
        pretrained.check_positions(self.network, decoding.max_tokens + len(self.prompt) + 1)
        states = self._encode(batch)
        acts = self._plan(states, batch, decoding)[:, None] if self.plans else batch.target[:, :0]
        prompt = self._prompted(acts)
        strategies: dict[str, dict[str, Any]] = {
            "greedy": {},
            "beam": {"num_beams": decoding.beams},
            "sample": {"do_sample": True, "top_k": decoding.top_k, "temperature": decoding.temperature},
        }
        control = self.words.special | set(range(self.markers.first, self.markers.end))
        tokens = self.network.generate(
            encoder_outputs=BaseModelOutput(states),
            attention_mask=batch.source_mask,
            decoder_input_ids=prompt,
            max_new_tokens=decoding.max_tokens,
            suppress_tokens=sorted(control - {self.words.separator}),
            **strategies[decoding.strategy],
        )
        rows: list[Row] = [
            {"prediction": text} for text in self.words.decode(tokens[:, prompt.shape[1] :].tolist())
        ]
        if self.plans:
            for row, act in zip(rows, acts[:, 0].tolist(), strict=True):
                row["predicted_act"] = self.markers.acts[act - self.markers.first]
        return rows
