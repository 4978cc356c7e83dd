"""A lower learning rate for the encoders than for the decoder's language model.

A short run needs a high learning rate to learn the language model. The encoders' output is noise at first, and
at that rate they collapse: nearly all of the GCN's ReLUs die, and the decoder then ignores the context.
"""

from torch import Tensor, nn
from torch.nn.utils.parametrize import register_parametrization

from reference_models.persona.decoder import Output
from reference_models.persona.seq2seq import Seq2Seq


class _Scaled(nn.Module):
    """Adam is invariant to gradient scale, so a weight stored as w / share learns at share times the rate."""

    def __init__(self, share: float) -> None:
        super().__init__()
        self.share = share

    def forward(self, stored: Tensor) -> Tensor:
        return stored * self.share

    def right_inverse(self, weight: Tensor) -> Tensor:
        return weight / self.share


def slow_encoders(network: Seq2Seq, share: float) -> None:
    """Only the embeddings, the decoder's cells and the output layers keep the full rate."""
    if share == 1:
        return
    cells = [module for module in network.decoder.modules() if isinstance(module, nn.GRUCell)]
    for module in list(network.modules()):
        if module not in cells and not isinstance(module, nn.Embedding | Output):
            for name, _ in list(module.named_parameters(recurse=False)):
                register_parametrization(module, name, _Scaled(share))
