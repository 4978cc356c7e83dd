"""The persona encoders use cuDNN's fused GRU on CUDA, and a stepwise implementation on the CPU."""

import pytest

from tests.gpu.devices import DEVICE

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize("hidden", [8, 800])
def test_the_fused_gru_has_the_states_and_gradients_of_the_stepwise_one(hidden):
    import torch

    from reference_models import hardware
    from reference_models.persona.encoders import BiGRU, Packing

    hardware.start()
    torch.manual_seed(0)
    layer, lengths = BiGRU(300, hidden), torch.randint(1, 50, (40,))
    inputs = torch.randn(int(lengths.sum()), 300)

    def states_and_gradients(function, device, dtype):
        layer.to(device, dtype)
        states = torch.cat(function(inputs.to(device, dtype), Packing(lengths.to(device))))
        gradients = torch.autograd.grad(states.square().sum(), list(layer.parameters()))
        return [tensor.detach().double().cpu() for tensor in (states, *gradients)]

    fused = states_and_gradients(layer.fused, DEVICE, torch.float32)
    exact = states_and_gradients(layer.stepwise, "cpu", torch.float64)
    assert max(float((a - b).norm() / b.norm()) for a, b in zip(fused, exact, strict=True)) < 1e-5
