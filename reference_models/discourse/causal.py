"""The planner on a causal language model, which is fine-tuned with LoRA."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from mpc_eval import InputError
from mpc_eval.lm import base as lm
from mpc_eval.lm.base import GenerationConfig, Likelihood, Prompt, Tokens
from mpc_eval.lm.chat_template import ChatTemplate
from mpc_eval.lm.decoding import Draft
from mpc_eval.lm.prefix_tree import fastest_network
from reference_models import hardware
from reference_models.corpora.conversation import Corpus, Target
from reference_models.corpora.personas import warn_without_personas
from reference_models.discourse import packing, pretrained
from reference_models.discourse.adapter import AdaptedModel
from reference_models.discourse.planner import Part, Planner, PlannerSettings
from reference_models.discourse.prompts import Prompter, Text, act_plan, addressee_plan
from reference_models.model import Row
from reference_models.persona.examples import PersonaSettings, prediction_fields
from reference_models.settings import Decoding


@dataclass(frozen=True)
class Example:
    source: Tokens
    target: Tokens
    """The plan, the reply and the end token."""
    parts: list[Part]
    reply_tokens: int
    reply_bytes: int
    act: int
    """The index of the gold act in ``Planner.acts``, or their number if it is unknown."""
    speakers: dict[str, int]
    """The possible addressees, with their numbers in the source."""


class Batch(NamedTuple):
    examples: list[Example]
    packed: packing.Packed
    target: Tensor  # (target tokens,)
    parts: Tensor  # (target tokens,)


class CausalPlanner(Planner[Example, Batch]):
    """Names the addressee and the act of the next reply in words, and then writes the reply."""

    def __init__(
        self, settings: PlannerSettings, model: AdaptedModel, acts: Sequence[str], linked: bool
    ) -> None:
        super().__init__(settings, model.network, acts)
        self.adapted, self.linked = model, linked
        self.runner = fastest_network(model.network.eval())
        self.template = ChatTemplate(model.tokenizer, model.network)
        self.prompter = Prompter(settings, model.tokenizer, acts, linked)
        # How every prompt ends, which decides how the first word after it is tokenised.
        self._prompt_end = self._prompt("A:")
        self._end = self.template.answer_tokens("A:", "x")[-1:]
        self._label_tokens = cache(self._continuation)
        self._single_line = not self.template.is_chat  # without a chat template, a reply ends with its line

    @classmethod
    def create(cls, settings: PlannerSettings, corpus: Corpus) -> Self:
        settings.refuse(["hints"], "an encoder-decoder model")
        targets, place = corpus.targets("train"), f"the train split of corpus {corpus.name!r}"
        if settings.persona != "none" and not any(c.personas for c in corpus.split("train")):
            raise InputError(f"{place} has no personas; add them, or --set model.persona=none")
        if settings.addressee == "planned" and not any(target.addressee for target in targets):
            raise InputError(
                f"{place} has no addressees or reply links; add them, or --set model.addressee=given"
            )
        linked = any(target.turn.reply_to is not None for target in targets)
        planner = cls(settings, AdaptedModel.create(settings, corpus), corpus.acts(), linked)
        planner.count_acts(corpus)
        return planner

    @classmethod
    def restore(cls, settings: PlannerSettings, assets: Mapping[str, Any]) -> Self:
        planner = cls(
            settings, AdaptedModel.restore(settings, assets["base"]), assets["acts"], assets["linked"]
        )
        planner.act_counts = assets["act_counts"]
        return planner

    def assets(self) -> dict[str, Any]:
        return {"base": self.adapted.base, "linked": self.linked} | super().assets()

    def stores(self, name: str) -> bool:
        return self.adapted.from_scratch or ".lora_" in name

    def export(self, folder: Path, final: Path) -> None:
        self.adapted.export(folder, final)

    def examples(self, corpus: Corpus, targets: Sequence[Target]) -> list[Example]:
        if self.settings.persona != "none":
            warn_without_personas("the planner", corpus)
        examples: list[Example] = []
        current, texts = None, list[Text]()
        for target in targets:
            if target.conversation is not current:
                current = target.conversation
                texts = self.prompter.texts([turn.text for turn in current.turns])
            examples.append(self._example(corpus, target, texts))
        pretrained.check_positions(self.network, max(map(self.length, examples), default=0))
        return examples

    def _example(self, corpus: Corpus, target: Target, texts: Sequence[Text]) -> Example:
        layout = self.prompter.layout(target, texts)
        message = self.prompter.message(corpus, target, texts, layout)
        prompt = self._prompt(message)
        act = target.turn.act if target.turn.act in self.acts else None
        plan: list[tuple[Tokens, Part]] = []
        if self.plans_addressee:
            addressee = layout.speakers.get(target.addressee or "")
            plan.append(
                (self._addressee_tokens(addressee), Part.TEXT if addressee is None else Part.ADDRESSEE)
            )
        if self.plans_act:
            plan.append((self._act_tokens(act), Part.ACT if act else Part.TEXT))
        # Every setting gets the same text of the reply. A truncated reply has no end token.
        whole = texts[target.position]
        text = whole.first(self.settings.target_tokens - 1)
        reply = self._continuation(text, first=not plan) + (self._end if text == whole.line else [])
        return Example(
            source=self.template.prompt_tokens(prompt),
            target=[token for tokens, _ in plan for token in tokens] + reply,
            parts=[part for tokens, part in [*plan, (reply, Part.TEXT)] for _ in tokens],
            reply_tokens=len(reply),
            reply_bytes=len(text.encode()),
            act=self.acts.index(act) if act else len(self.acts),
            speakers=layout.speakers,
        )

    def _prompt(self, message: str) -> str:
        return self.template.text(Prompt([{"role": "user", "content": message}]))

    def _continuation(self, text: str, first: bool) -> Tokens:
        """The tokens of a piece of the target, which follows the prompt if it is the ``first``, or else a label."""
        if first:
            return self.template.continuation(self._prompt_end, text if self.template.is_chat else f" {text}")
        return self.template.continuation("A:", f" {text}")

    def _addressee_tokens(self, speaker: int | None) -> Tokens:
        return self._label_tokens(addressee_plan(speaker), first=True)

    def _act_tokens(self, act: str | None) -> Tokens:
        return self._label_tokens(act_plan(act), first=not self.plans_addressee)

    def length(self, example: Example) -> int:
        return len(example.source) + len(example.target)

    def collate(self, examples: Sequence[Example]) -> Batch:
        return Batch(
            list(examples),
            packing.pack([lm.Path(example.source, example.target) for example in examples]),
            target=torch.tensor([token for example in examples for token in example.target]),
            parts=torch.tensor([part for example in examples for part in example.parts]),
        )

    def target_size(self, example: Example) -> tuple[int, int]:
        """A label counts once, however many tokens spell it, since their losses add up to the label's loss."""
        return len(set(example.parts) - {Part.TEXT}), example.parts.count(Part.TEXT)

    def token_losses(self, batch: Batch) -> tuple[Tensor, Tensor]:
        logits = packing.answer_logits(self.runner, batch.packed)
        return cross_entropy(logits, batch.target, reduction="none"), batch.parts

    def score(self, batch: Batch) -> list[Row]:
        self.runner.forget()
        found = self.runner.likelihoods(
            [lm.Path(example.source, example.target) for example in batch.examples]
        )
        return list(map(self._scores, batch.examples, found))

    def _scores(self, example: Example, gold: Likelihood) -> Row:
        """The plan's unweighted loss counts in ``nll``, but the plan does not count in ``n_tokens`` or ``n_bytes``."""
        row = {"nll": -gold.log_probability, "n_tokens": example.reply_tokens, "n_bytes": example.reply_bytes}
        # After a gold plan, the number of correct tokens would be too high.
        return row if self._plans else row | {"n_correct": gold.correct}

    @property
    def _plans(self) -> bool:
        return self.plans_act or self.plans_addressee

    def decode(self, batch: Batch, decoding: Decoding) -> list[Row]:
        with hardware.weights_cast_once(self.network):
            return self._decode(batch.examples, decoding, scored=False)

    def decode_and_score(self, batch: Batch, decoding: Decoding) -> list[Row]:
        if self._plans or decoding.strategy in ("beam", "mmi"):
            return super().decode_and_score(batch, decoding)
        return self._decode(batch.examples, decoding, scored=True)

    def _decode(self, examples: Sequence[Example], decoding: Decoding, scored: bool) -> list[Row]:
        self.check_decoding(decoding)
        self.runner.forget()
        prompts, rows = self._plan(examples, decoding)
        pretrained.check_positions(self.network, max(map(len, prompts)) + decoding.max_tokens)
        if decoding.strategy == "mmi":
            drafts = self._rerank(examples, prompts, decoding)
        else:
            references = [example.target if scored else None for example in examples]
            drafts = self._generate(prompts, references, decoding)
        for row, example, draft in zip(rows, examples, drafts, strict=True):
            row["prediction"] = self.template.decode(draft.tokens, self._single_line)
            if draft.likelihood:
                row |= self._scores(example, draft.likelihood)
        return rows

    def _generate(
        self, prompts: Sequence[Tokens], references: Sequence[Tokens | None], decoding: Decoding
    ) -> list[Draft]:
        """One reply to each prompt. Its reference, if it has one, is scored in the same pass."""
        sampled = decoding.strategy in ("sample", "mmi")
        seeds = torch.randint(2**62, [len(prompts)]).tolist()
        drafts = [
            Draft(
                prompt,
                decoding.max_tokens,
                partial(self.template.has_ended, single_line=self._single_line),
                random.Random(seed),
                reference,
                process=partial(_top_k, decoding.top_k) if sampled else None,
            )
            for prompt, reference, seed in zip(prompts, references, seeds, strict=True)
        ]
        if decoding.strategy == "beam":
            self._search_beams(drafts, decoding)
            return drafts
        config = GenerationConfig(
            max_tokens=decoding.max_tokens, temperature=decoding.temperature if sampled else 0
        )
        for start in range(0, len(drafts), decoding.batch_size):
            self.runner.generate(drafts[start : start + decoding.batch_size], config)
        return drafts

    def _rerank(
        self, examples: Sequence[Example], prompts: Sequence[Tokens], decoding: Decoding
    ) -> list[Draft]:
        """For each prompt, the sample with the highest log p(reply | context) - mmi_weight * log p(reply).

        The prompt for p(reply) keeps the plan, but has no turns and no persona.
        """
        repeated = [prompt for prompt in prompts for _ in range(decoding.candidates)]
        drafts = iter(self._generate(repeated, [None] * len(repeated), decoding))
        candidates = [list(islice(drafts, decoding.candidates)) for _ in prompts]
        replies = [[draft.tokens for draft in own] for own in candidates]
        blank = self.template.prompt_tokens(self._prompt(self.prompter.message_without_context()))
        blanks = [
            blank + prompt[len(example.source) :] for example, prompt in zip(examples, prompts, strict=True)
        ]
        conditional = torch.stack(self._log_probabilities(prompts, replies))  # (examples, candidates)
        unconditional = torch.stack(self._log_probabilities(blanks, replies))
        best = (conditional - decoding.mmi_weight * unconditional).argmax(1).tolist()
        return [own[index] for own, index in zip(candidates, best, strict=True)]

    def _search_beams(self, drafts: Sequence[Draft], decoding: Decoding) -> None:
        tokens, mask = self.runner.padded([draft.prompt for draft in drafts], "left")
        found = self.network.generate(
            input_ids=tokens,
            attention_mask=mask,
            do_sample=False,
            num_beams=decoding.beams,
            repetition_penalty=1.0,
            max_new_tokens=decoding.max_tokens,
            eos_token_id=self._end,
            pad_token_id=self._end[0],
        )
        for draft, reply in zip(drafts, found[:, tokens.shape[1] :].tolist(), strict=True):
            draft.tokens = reply

    def _plan(self, examples: Sequence[Example], decoding: Decoding) -> tuple[list[Tokens], list[Row]]:
        """Each source followed by the model's own plan, and the plan as the fields of a prediction."""
        prompts, rows = [list(example.source) for example in examples], [Row() for _ in examples]
        if self.plans_addressee:
            names: list[list[Any]] = [list(example.speakers) or [None] for example in examples]
            options = [
                [self._addressee_tokens(example.speakers.get(name)) for name in own]
                for example, own in zip(examples, names, strict=True)
            ]
            for index, scores in enumerate(self._log_probabilities(prompts, options)):
                chosen = int(scores.argmax())
                prompts[index] += options[index][chosen]
                rows[index]["predicted_addressee"] = names[index][chosen]
        if self.plans_act:
            acts = [self._act_tokens(act) for act in self.acts]

            def logits() -> Tensor:
                return torch.stack(self._log_probabilities(prompts, [acts] * len(prompts)))

            gold = [example.act for example in examples]
            for index, chosen in enumerate(self.choose_acts(logits, gold, decoding)):
                prompts[index] += acts[chosen]
                rows[index]["predicted_act"] = self.acts[chosen]
        return prompts, rows

    def _log_probabilities(
        self, prompts: Sequence[Tokens], options: Sequence[Sequence[Tokens]]
    ) -> list[Tensor]:
        """For each prompt, the log-probability of each of its options."""
        paths = [
            lm.Path(prompt, option) for prompt, own in zip(prompts, options, strict=True) for option in own
        ]
        found = torch.tensor([each.log_probability for each in self.runner.likelihoods(paths)])
        return list(found.split([len(own) for own in options]))

    def record(self, corpus: Corpus, target: Target) -> Row:
        if not target.conversation.personas:
            return super().record(corpus, target)
        return prediction_fields(PersonaSettings(context_turns=self.settings.turns), corpus, target)


def _top_k(count: int, logits: Tensor) -> Tensor:
    return logits.masked_fill(logits < logits.topk(min(count, len(logits))).values[-1], -torch.inf)
