"""Names of model families and corpus readers. Their modules load on first use."""

import pkgutil
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Protocol, cast

from mpc_eval.support.errors import unknown

if TYPE_CHECKING:
    from reference_models.corpora.conversation import Corpus
    from reference_models.model import Model
    from reference_models.settings import Settings


class Family(Protocol):
    """What creates and restores one kind of model. Every subclass of ``Model`` is one."""

    @property
    def settings_type(self) -> "type[Settings]": ...

    def create(self, settings: Any, corpus: "Corpus") -> "Model[Any, Any]": ...

    def restore(self, settings: Any, assets: Mapping[str, Any]) -> "Model[Any, Any]": ...


FAMILIES: dict[str, "str | type[Model[Any, Any]]"] = {
    "planner": "reference_models.discourse.family:PlannerFamily",
    "act-parser": "reference_models.discourse.parser:ActParser",
    "act-lookup": "reference_models.discourse.lookup:ActLookup",
    "personatkg": "reference_models.persona.families:PersonaTKG",
    "without-gcn": "reference_models.persona.families:WithoutGCN",
    "without-as": "reference_models.persona.families:WithoutAddressee",
    "seq2seq": "reference_models.persona.families:Seq2Seq",
    "per-seq2seq": "reference_models.persona.families:PerSeq2Seq",
    "dialoguegcn": "reference_models.persona.families:DialogueGCN",
    "per-dialoguegcn": "reference_models.persona.families:PerDialogueGCN",
    "sirnn": "reference_models.persona.families:SIRNN",
    "per-sirnn": "reference_models.persona.families:PerSIRNN",
    "postks": "reference_models.persona.families:PostKS",
    "ngram": "reference_models.persona.baselines:Ngram",
    "constant": "reference_models.persona.baselines:Constant",
}

# Each is a click command whose function returns a Corpus; `prepare` adds --out and writes it.
READERS: dict[str, str] = {
    "cdsc": "reference_models.corpora.cdsc:command",
    "molweni": "reference_models.corpora.molweni:command",
    "stac": "reference_models.corpora.molweni:stac_command",
    "irc-disentanglement": "reference_models.corpora.irc:command",
    "jsonl": "reference_models.corpora.jsonl:command",
    "chat": "reference_models.corpora.chat:command",
    "discourse-demo": "reference_models.corpora.discourse_demo:command",
    "hla-chat++": "reference_models.corpora.hla:command",
    "scripts": "reference_models.corpora.scripts:command",
    "personatkg-demo": "reference_models.corpora.persona_demo:command",
}


def register_family(name: str, model: "type[Model[Any, Any]]") -> None:
    """Let recipes and checkpoints name a model of your own. Call it from a file given to ``--plugin``."""
    FAMILIES[name] = model


def family(name: str) -> Family:
    # Only registered names resolve, so a recipe or a checkpoint can never make us import a module.
    if name not in FAMILIES:
        raise unknown("model family (load your own with --plugin)", name, FAMILIES)
    found = FAMILIES[name]
    return cast(Family, pkgutil.resolve_name(found) if isinstance(found, str) else found)
