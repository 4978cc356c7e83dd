"""Running an encoder such as BERT on many texts, in batches of similar length."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from mpc_eval.lm import loading
from mpc_eval.lm.batching import by_length, token_budget
from mpc_eval.lm.local import LocalModel
from mpc_eval.support.arrays import Array


class Encoder(LocalModel):
    """A local encoder model. Its outputs are numpy arrays, so that metrics do not import torch."""

    kind = "AutoModel"
    output = "last_hidden_state"
    max_tokens = 256
    truncation_side: str | None = None

    @cached_property
    def tokenizer(self) -> Any:
        settings = {"truncation_side": self.truncation_side} if self.truncation_side else {}
        return loading.load_tokenizer(self.files, **settings)

    @cached_property
    def model(self) -> Any:
        device, dtype = loading.choose_device(self.options.device), loading.DTYPES[self.options.precision]
        return loading.load_model(self.files, self.kind, device, dtype, **self.settings())

    def settings(self) -> dict[str, Any]:
        """Further arguments of ``from_pretrained``."""
        return {}

    @cached_property
    def limit(self) -> int:
        """The maximum number of tokens in one input."""
        positions = getattr(self.model.config, "max_position_embeddings", None) or self.max_tokens
        # RoBERTa and similar models count positions from after the index of the padding token.
        padding = getattr(getattr(self.model.base_model, "embeddings", None), "padding_idx", None)
        unused = 0 if padding is None else padding + 1
        return int(min(self.max_tokens, self.tokenizer.model_max_length, positions - unused))

    def run(self, *texts: list[str]) -> Iterator[tuple[int, list[int], Array]]:
        """Encode texts, or pairs of texts. Yields the index, token ids and output of each, in any order.

        The output is [token, width] for hidden states, or [label] for logits. An input with ``limit`` tokens
        counts as truncated.
        """
        encoded = self.tokenizer(*texts, truncation=True, max_length=self.limit)
        import torch

        device, lengths = self.model.device, [len(ids) for ids in encoded["input_ids"]]
        for batch in by_length(lengths, token_budget(device)):
            inputs = {}
            for name, column in encoded.items():
                filler = (self.tokenizer.pad_token_id or 0) if name == "input_ids" else 0
                padded = [column[i] + [filler] * (lengths[batch[0]] - lengths[i]) for i in batch]
                inputs[name] = torch.tensor(padded, device=device)
            with torch.inference_mode(), loading.memory_hint(self.files.name):
                outputs = self.model(**inputs)[self.output].float().cpu().numpy()
            for index, output in zip(batch, outputs, strict=True):
                yield (
                    index,
                    encoded["input_ids"][index],
                    output[: lengths[index]] if output.ndim == 2 else output,
                )
