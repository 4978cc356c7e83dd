"""The family ``planner``. The pretrained model's architecture decides which class implements it."""

from collections.abc import Mapping
from typing import Any

from mpc_eval import InputError
from reference_models.corpora.conversation import Corpus
from reference_models.discourse import pretrained
from reference_models.discourse.causal import CausalPlanner
from reference_models.discourse.planner import Planner, PlannerSettings
from reference_models.discourse.seq2seq import Seq2SeqPlanner


class PlannerFamily:
    settings_type = PlannerSettings

    @staticmethod
    def create(settings: PlannerSettings, corpus: Corpus) -> Planner[Any, Any]:
        if settings.discourse != "none" and not corpus.acts():
            raise InputError(
                f"the train split of corpus {corpus.name!r} has no acts; "
                "add them with `mpc-models label`, or --set model.discourse=none"
            )
        kind = Seq2SeqPlanner if pretrained.is_encoder_decoder(settings.pretrained) else CausalPlanner
        return kind.create(settings, corpus)

    @staticmethod
    def restore(settings: PlannerSettings, assets: Mapping[str, Any]) -> Planner[Any, Any]:
        return (CausalPlanner if "base" in assets else Seq2SeqPlanner).restore(settings, assets)
