"""The networks under CUDA's rules of autocast, which are acted out on the CPU.

The rules are those of torch's ``ATen/autocast_mode.h`` and ``ATen/cudnn/AutocastRNN.cpp`` that the CPU lacks.
"""

import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map

from reference_models.persona.encoders import BiGRU, Packing
from reference_models.settings import Decoding
from tests.helpers.persona import CORPUS, FAMILIES, tiny

IN_FP32 = ["exp", "log", "rsqrt", "softmax", "log_softmax", "sum", "cumsum", "nll_loss"]
DTYPES = {"gru": torch.float16, "gru_cell": torch.bfloat16} | dict.fromkeys(IN_FP32, torch.float32)


def is_float(value):
    return isinstance(value, torch.Tensor) and value.is_floating_point()


class CudaRules(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = function.__name__, kwargs or {}
        if not torch.is_autocast_enabled("cpu") or "out" in kwargs:
            return function(*args, **kwargs)
        if name == "index_put" and any(is_float(v) and v.dtype == torch.float16 for v in tree_leaves(args)):
            raise RuntimeError("Unexpected floating ScalarType in at::autocast::prioritize")
        if name not in DTYPES:
            return function(*args, **kwargs)
        with torch.autocast("cpu", enabled=False):
            return function(*tree_map(lambda v: v.to(DTYPES[name]) if is_float(v) else v, args), **kwargs)


@pytest.fixture(autouse=True)
def as_on_a_gpu(monkeypatch):
    monkeypatch.setattr(BiGRU, "forward", BiGRU.fused)
    monkeypatch.setattr("reference_models.persona.families._BF16_HIDDEN", 0)


def test_the_rules_turn_torchs_gru_to_fp16_and_ours_stays_in_fp32():
    layer, inputs, packing = BiGRU(3, 4), torch.randn(5, 3).bfloat16(), Packing(torch.tensor([3, 2]))
    expected = layer(inputs.float(), packing)
    with torch.autocast("cpu", torch.bfloat16), CudaRules():
        assert layer.gru(inputs)[0].dtype == torch.float16
        torch.testing.assert_close(layer(inputs, packing), expected, rtol=0, atol=0)


@pytest.mark.parametrize("family", FAMILIES)
def test_every_network_learns_and_decodes(family):
    model = tiny(family, encoder_rate=0.5)
    batch = model.collate(model.examples(CORPUS, CORPUS.targets("train")))
    in_fp32 = model(batch)["nll"].item()
    with torch.autocast("cpu", torch.bfloat16), CudaRules():
        assert model(batch)["nll"].item() == pytest.approx(in_fp32, rel=0.02)
        with torch.no_grad():
            for strategy in ("greedy", "beam", "sample", "mmi"):
                rows = model.decode(batch, Decoding(strategy=strategy, max_tokens=3, candidates=2))
                assert all(row["prediction"] for row in rows)
        loss = sum(model.train()(batch).values())
    loss.backward()
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())
