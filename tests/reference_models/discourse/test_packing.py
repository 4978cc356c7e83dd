import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoModelForCausalLM

from mpc_eval.lm.base import Path
from mpc_eval.lm.prefix_tree import fastest_network
from reference_models.discourse.packing import answer_logits, pack
from tests.helpers.models import save_causal_base

PATHS = [
    Path([5, 6, 7, 8, 9, 10], [11, 12]),
    Path([5, 6], [7, 8, 13]),
    Path([9], [4]),
    Path([5, 6], [7, 8, 13]),
    Path([5, 6, 7, 4], [4, 4, 4, 4]),
]
tokens = st.lists(st.integers(0, 2), min_size=1, max_size=5)


@given(st.lists(st.builds(Path, tokens, tokens), min_size=1, max_size=6))
def test_each_distinct_prefix_is_stored_once(paths):
    packed = pack(paths)
    inputs = [path.prompt + path.answer[:-1] for path in paths]
    rows = packed.tokens[packed.sequences].tolist()
    assert [row[: len(own)] for row, own in zip(rows, inputs, strict=True)] == inputs
    assert len(packed.tokens) == len({tuple(own[: end + 1]) for own in inputs for end in range(len(own))})
    assert packed.sequences.flatten()[packed.origins].tolist() == list(range(len(packed.tokens)))


@pytest.mark.parametrize(
    ("architecture", "config", "packs"),
    [
        ("llama", {}, True),
        ("qwen3", {}, True),
        ("gpt2", {}, True),
        ("gemma2", {}, None),
        ("mistral", {"sliding_window": 3}, False),
        ("bloom", {}, False),
        ("lfm2", {"layer_types": ["conv", "full_attention"]}, False),
    ],
)
def test_logits_and_gradients_equal_those_of_one_sequence_at_a_time(tmp_path, architecture, config, packs):
    model = AutoModelForCausalLM.from_pretrained(
        save_causal_base(tmp_path, architecture=architecture, **config)
    )
    network, packed = fastest_network(model), pack(PATHS)
    alone = [
        model(torch.tensor([prompt + answer])).logits[0, len(prompt) - 1 : -1] for prompt, answer in PATHS
    ]
    expected, shapes = torch.cat(alone), []
    model.get_input_embeddings().register_forward_pre_hook(lambda _, inputs: shapes.append(inputs[0].shape))
    found = answer_logits(network, packed)
    assert packs is None or (shapes == [(1, len(packed.tokens))]) == packs
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)
    ours, theirs = (
        torch.autograd.grad(each.logsumexp(1).sum(), model.parameters()) for each in (found, expected)
    )
    torch.testing.assert_close(ours, theirs, atol=1e-3, rtol=1e-3)
