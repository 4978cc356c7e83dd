"""A causal base model with a LoRA adapter, and the standard adapter folder that it is saved as."""

import copy
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import torch
from peft import LoraConfig, get_peft_model
from tokenizers import Tokenizer
from transformers import AutoModelForCausalLM
from transformers.pytorch_utils import Conv1D

from mpc_eval import InputError
from mpc_eval.lm import hub, loading
from reference_models.corpora.conversation import Corpus
from reference_models.discourse import pretrained, scratch
from reference_models.discourse.planner import PlannerSettings

_IN_A_LAYER = re.compile(r"\.\d+\.")


class AdaptedModel:
    """A frozen base model, its tokeniser, and the adapter that the settings ask for.

    ``base`` is what a checkpoint stores about the base model: the name and revision of a pretrained model,
    or the configuration and tokeniser of one that was created from scratch.
    """

    def __init__(
        self, settings: PlannerSettings, network: Any, tokenizer: Any, base: Mapping[str, Any]
    ) -> None:
        self.network, self.tokenizer, self.base = network.requires_grad_(False), tokenizer, dict(base)
        self.from_scratch = "config" in base
        # peft inserts its layers into ``network``.
        self._peft: Any = (
            get_peft_model(network, lora_config(settings, network)) if settings.lora_rank else None
        )

    @classmethod
    def create(cls, settings: PlannerSettings, corpus: Corpus) -> Self:
        if settings.pretrained.startswith(scratch.PREFIX):
            config, tokenizer = scratch.causal_blueprint(corpus)
            pretrained.set_dropout(config, settings.dropout)
            base = {
                "config": pretrained.describe_config(config),
                "tokenizer": tokenizer.backend_tokenizer.to_str(),
            }
            return cls.restore(settings, base)
        files = hub.resolve(settings.pretrained)
        if files.base:
            raise InputError(
                f"model.pretrained: {settings.pretrained} is an adapter; name its base model, or a merged model"
            )
        name = files.name if files.from_hub else str(files.folder.resolve())
        return cls._load(
            settings, files, {"name": name, "revision": files.revision, "is_folder": not files.from_hub}
        )

    @classmethod
    def restore(cls, settings: PlannerSettings, base: Mapping[str, Any]) -> Self:
        if "config" in base:
            network = pretrained.from_config(AutoModelForCausalLM, base["config"])
            return cls(
                settings, network, scratch.causal_tokenizer(Tokenizer.from_str(base["tokenizer"])), base
            )
        if not base["is_folder"]:
            return cls._load(settings, hub.resolve(f"{base['name']}@{base['revision']}"), base)
        # The path as it was typed still works when a project has been moved together with its base model.
        for folder in (base["name"], settings.pretrained):
            if (
                Path(folder).expanduser().is_dir()
                and (files := hub.resolve(folder)).revision == base["revision"]
            ):
                return cls._load(settings, files, base)
        raise InputError(
            f"this adapter was trained on the model in {base['name']}, which is now missing or has changed; "
            "restore that folder, or train a new adapter"
        )

    @classmethod
    def _load(cls, settings: PlannerSettings, files: hub.ModelFiles, base: Mapping[str, Any]) -> Self:
        config = loading.load_config(files)
        pretrained.set_dropout(config, settings.dropout)
        network = loading.read_model(files, "AutoModelForCausalLM", config=config)
        loading.require_causal(network, files.name)
        return cls(settings, network, loading.load_tokenizer(files), base)

    def export(self, folder: Path, final: Path) -> None:
        """Write the adapter and the tokeniser to ``folder``, whose files are then moved to ``final``."""
        if self._peft is None:
            return
        config = self._peft.peft_config["default"]
        if self.from_scratch:
            copy.deepcopy(self._peft).unload().save_pretrained(folder / "base")
            self.tokenizer.save_pretrained(folder / "base")
            config.base_model_name_or_path = str(final.resolve() / "base")
        else:
            config.base_model_name_or_path = self.base["name"]
            config.revision = None if self.base["is_folder"] else self.base["revision"]
        self._peft.save_pretrained(str(folder), save_embedding_layers=False)
        self.tokenizer.save_pretrained(folder)
        (folder / "README.md").unlink(missing_ok=True)  # an empty model card


def lora_config(settings: PlannerSettings, network: Any) -> LoraConfig:
    """An adapter on every linear map of the last ``lora_layers`` layers."""
    linear = {
        name.rpartition(".")[2]: module
        for name, module in network.named_modules()
        if isinstance(module, torch.nn.Linear | Conv1D) and _IN_A_LAYER.search(name)
    }
    layers = list(range(network.config.get_text_config().num_hidden_layers))
    return LoraConfig(
        task_type="CAUSAL_LM",
        r=settings.lora_rank,
        lora_alpha=2 * settings.lora_rank,
        target_modules=sorted(linear),
        layers_to_transform=layers[-settings.lora_layers :] if settings.lora_layers else None,
        fan_in_fan_out=any(isinstance(module, Conv1D) for module in linear.values()),
    )
