import math
from itertools import pairwise, product

import pytest
import torch
from msgspec.structs import replace
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence
from torch.testing import assert_close

from benchmarks.speed.persona import literal_loss
from reference_models.corpora.conversation import Conversation, Corpus, Explanation, Turn
from reference_models.corpora.statistics import graph_size
from reference_models.persona import mmi, search
from reference_models.persona.batches import Padded
from reference_models.persona.decoder import Output
from reference_models.persona.encoders import BiGRU, Packing
from reference_models.persona.examples import persona_items
from reference_models.persona.graph import GCN, adjacency
from reference_models.persona.selection import PersonaGate, divergence, log_attention, others
from reference_models.persona.vocabulary import END, UNKNOWN, Vocabulary
from reference_models.prediction import predict_rows
from reference_models.settings import Decoding
from tests.helpers.persona import CORPUS, FAMILIES, PERSONAS, batch_of, nll, tiny

SCENE = [("Ann", "tea ."), ("Bob", "no rain"), ("Cy", "why"), ("Ann", "cake yes")]
STRATEGIES = [
    Decoding(strategy=strategy, max_tokens=6, precision="fp32", candidates=2, addressee="always")
    for strategy in ("greedy", "beam", "sample", "mmi")
]


def test_the_three_kinds_of_edge():
    # Utterances 0 to 4 are by speakers 1, 0, nobody, 1, nobody, and 5 is padding. Personas are nodes 6 and 7.
    speakers = torch.tensor([[1, 0, -1, 1, -1, -1]])
    edges = adjacency(speakers, torch.tensor([[True] * 5 + [False]]), 2)[0]
    in_time = {(0, 1), (1, 2), (2, 3), (3, 4)}
    persona = {(7, 0), (0, 7), (7, 3), (3, 7), (6, 1), (1, 6)}
    same_speaker = {(0, 3), (3, 0)}
    assert {
        (source, target) for target, source in edges.nonzero().tolist()
    } == in_time | persona | same_speaker


def test_equation_1_on_two_utterances_and_their_personas():
    # Nodes u0, u1, p0, p1 with u0 by speaker 1 and u1 by speaker 0. With self-loops their degrees are 2, 3, 2, 2.
    edges = adjacency(torch.tensor([[1, 0]]), torch.tensor([[True, True]]), 2)
    gcn = GCN(1, dropout=0.0)
    gcn.first.weight.data.fill_(2.0)
    gcn.second.weight.data.fill_(-1.0)
    u0, u1, p0, p1, root6 = 1.0, 3.0, -6.0, 5.0, math.sqrt(6)
    assert u1 / 3 + (u0 + p0) / root6 < 0 > p0 / 2 + u1 / root6  # so ReLU leaves only u0 and p1
    first = 2 * (u0 + p1) / 2
    expected = [-first, -first / root6, 0.0, -first]
    assert gcn(torch.tensor([[[u0], [u1], [p0], [p1]]]), edges).flatten().tolist() == pytest.approx(expected)


def test_the_printed_graph_sizes_are_those_of_the_models_graphs():
    model, targets = tiny("personatkg"), CORPUS.targets("train")
    context = model.collate(model.examples(CORPUS, targets)).context
    edges = adjacency(context.speakers, context.turns.mask, context.cast.ids.shape[1]).sum((1, 2))
    nodes = context.turns.lengths + context.cast.lengths
    assert list(map(graph_size, targets)) == list(zip(nodes.tolist(), edges.tolist(), strict=True))


def test_equations_2_to_5():
    h_p = torch.tensor([[[1.0, 0.0], [math.log(3), 0.0], [0.0, math.log(4)], [9.0, 9.0]]])
    candidates = others(torch.tensor([[True, True, True, False]]))
    prior = log_attention(h_p[:, 0], h_p, candidates)
    posterior = log_attention(torch.tensor([[0.0, 1.0]]), h_p, candidates)
    assert prior.exp()[0].tolist() == pytest.approx([0, 3 / 4, 1 / 4, 0])
    assert posterior.exp()[0].tolist() == pytest.approx([0, 1 / 5, 4 / 5, 0])
    expected = 0.2 * math.log(0.2 / 0.75) + 0.8 * math.log(0.8 / 0.25)
    assert divergence(posterior, prior).item() == pytest.approx(expected)


def test_equations_9_and_10():
    gate = PersonaGate(2)
    gate.v.weight.data = torch.tensor([[math.log(3), 0.0]])  # alpha is 3/4
    gate.w_a.weight.data = torch.tensor([[2.0, 0.0], [0.0, 1.0]])
    gate.w_b.weight.data = torch.tensor([[0.0, 1.0], [1.0, 0.0]])
    h_p = gate(torch.tensor([[1.0, 2.0]]), torch.tensor([[4.0, 8.0]]))
    assert h_p[0].tolist() == pytest.approx([0.75 * 2 + 0.25 * 8, 0.75 * 2 + 0.25 * 4])


def test_loss_and_gradients_are_those_of_the_literal_way():
    model = tiny("personatkg").train()
    examples = model.examples(CORPUS, CORPUS.targets("train"))
    ours, literal = model(model.collate(examples)), literal_loss(model.network, examples)
    assert ours["selection"] > 0
    assert_close(ours, literal)
    gradients = [torch.autograd.grad(sum(parts.values()), model.parameters()) for parts in (ours, literal)]
    assert_close(*gradients, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("way", [BiGRU.stepwise, BiGRU.fused])
def test_the_bigru_is_torchs(way):
    torch.manual_seed(0)
    layer, inputs, lengths = BiGRU(3, 4), torch.randn(4, 5, 3), torch.tensor([2, 5, 1, 2])
    states, _ = layer.gru(pack_padded_sequence(inputs, lengths, batch_first=True, enforce_sorted=False))
    packing = Packing(lengths)
    places = (packing.rows, packing.steps)
    assert_close(
        torch.cat(way(layer, inputs[places], packing), -1), pad_packed_sequence(states, True)[0][places]
    )


@pytest.mark.parametrize(("bf16", "tolerance"), [(False, 1e-5), (True, 0.02)])
def test_the_blockwise_loss_is_cross_entropy(bf16, tolerance):
    torch.manual_seed(0)
    output, states, words = Output(8, 30), torch.randn(700, 8, requires_grad=True), torch.randint(30, (700,))
    with torch.autocast("cpu", torch.bfloat16, enabled=bf16):
        ours = output.loss(states, words)
    plain = torch.nn.functional.cross_entropy(output(states), words, reduction="sum")
    assert ours.item() == pytest.approx(plain.item(), rel=tolerance / 10)
    gradients = [torch.autograd.grad(loss / 7, [states, *output.parameters()]) for loss in (ours, plain)]
    for got, expected in zip(*gradients, strict=True):
        assert (got - expected).norm() < tolerance * expected.norm()


@pytest.mark.parametrize("family", FAMILIES)
@torch.no_grad()
def test_at_test_time_the_gold_reply_changes_neither_addressee_nor_text(family):
    model = tiny(family)
    one, other = (batch_of(model, [*SCENE, ("Ann", reply)]) for reply in ("sea sea home", "why no bus"))
    for decoding in STRATEGIES:
        assert model.decode(one, decoding) == model.decode(other, decoding)
    # Nor does it help to predict itself, in validation or in scoring.
    blind, _ = model.network.score(model.network.encode(other.context, None), one.gold.reply)
    assert model(one)["nll"].item() == pytest.approx(blind.item())
    assert model.score(one)[0]["nll"] == pytest.approx(blind.item())


def test_in_training_the_posterior_reads_the_gold_reply():
    model = tiny("personatkg")
    one, other = (batch_of(model, [*SCENE, ("Ann", reply)]) for reply in ("sea sea home", "why no bus"))
    assert not torch.allclose(*(model.network.encode(b.context, b.gold).start for b in (one, other)))


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("decoding", STRATEGIES, ids=lambda decoding: decoding.strategy)
def test_padding_and_batch_order_change_nothing(family, decoding):
    model, targets = tiny(family), CORPUS.targets("test")
    alone = predict_rows(model, CORPUS, targets, replace(decoding, batch_size=1))
    together = predict_rows(model, CORPUS, targets[::-1], decoding)[::-1]
    assert [row.pop("nll") for row in together] == pytest.approx([row.pop("nll") for row in alone], rel=1e-5)
    assert together == alone


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("personas", [PERSONAS, {}])
@pytest.mark.parametrize("bf16", [False, True])
def test_a_dialogue_with_one_speaker(family, personas, bf16, monkeypatch):
    monkeypatch.setattr("reference_models.persona.families._BF16_HIDDEN", 0)
    model = tiny(family)
    batch = batch_of(model, [("Ann", "tea"), (None, "rain"), ("Ann", "no")], personas=personas)
    with torch.autocast("cpu", torch.bfloat16, enabled=bf16):
        with torch.no_grad():
            assert all(model.decode(batch, d)[0].keys() == {"prediction"} for d in STRATEGIES)
        parts = model.train()(batch)
    assert parts["selection"] == 0 or family == "postks"
    sum(parts.values()).backward()
    assert all(p.grad.isfinite().all() for p in model.parameters() if p.grad is not None)


@torch.no_grad()
def test_a_wide_beam_finds_the_best_reply_and_a_narrow_one_the_greedy():
    model = tiny("personatkg", vocabulary=5)
    network = model.network
    network.output.bias.zero_()[UNKNOWN] = -torch.inf
    for scene in ([*SCENE, ("Bob", "no")], SCENE, SCENE[:2]):
        encoding = network.encode(batch_of(model, scene).context, None)

        def per_word(reply, encoding=encoding):
            log_p = network.output(network.teacher_force(encoding, Padded.of([reply]))[0])
            log_p[0, END] = -torch.inf  # no reply is empty
            return log_p.log_softmax(-1)[range(len(reply)), reply].mean()

        replies = [[*words, END][:3] for size in (1, 2, 3) for words in product([2, 3, 4], repeat=size)]
        best = [word for word in max(replies, key=per_word) if word != END]
        assert search.beam(network, encoding, 3, width=50) == [best]
        greedy = search.greedy(network, encoding, 6)
        assert search.beam(network, encoding, 6, width=1) == greedy
        assert search.sample(network, encoding, torch.rand(1, 6), top_k=1, temperature=1.0) == greedy


@torch.no_grad()
def test_samples_follow_the_tempered_distribution_of_the_top_k():
    model = tiny("seq2seq", vocabulary=6)
    model.network.output.weight.zero_()
    model.network.output.bias.copy_(torch.tensor([99.0, 99.0, 9.0, 4.0, 1.0, 0.5]).log())
    encoding = model.network.encode(batch_of(model, *[SCENE] * 60).context, None)
    draws = (torch.arange(60)[:, None] + 0.5) / 60
    replies = search.sample(model.network, encoding, draws, top_k=3, temperature=2.0)
    assert [replies.count([word]) for word in (2, 3, 4)] == [30, 20, 10]


@pytest.mark.parametrize("family", ["personatkg", "postks"])
@torch.no_grad()
def test_mmi_keeps_the_candidate_that_gains_most_from_its_context(family):
    model, draws = tiny(family), torch.rand(2, 8, 4, generator=torch.Generator().manual_seed(0))
    network, scenes = model.network, [SCENE, SCENE[1:3]]

    def log_p(reply, state, memory):
        total = 0.0
        for previous, word in pairwise([END, *reply, END]):
            state = network.decoder.step(network.embedding(torch.tensor([previous])), state, memory)
            total += network.output(state).log_softmax(-1)[0, word].item()
        return total

    def best(scene, own_draws, weight):
        encoding = network.encode(batch_of(model, scene).context, None)
        start, memory = encoding.start, network.decoder.memory_of(encoding)
        nothing = tuple(map(torch.zeros_like, memory))
        replies = [search.sample(network, encoding, row[None], 50, 1.0)[0] for row in own_draws]
        return max(replies, key=lambda r: log_p(r, start, memory) - weight * log_p(r, start * 0, nothing))

    encoding = network.encode(batch_of(model, *scenes).context, None)
    found = {weight: mmi.rerank(network, encoding, draws, Decoding(mmi_weight=weight)) for weight in (0, 1.5)}
    for weight, replies in found.items():
        assert replies == [best(scene, own, weight) for scene, own in zip(scenes, draws, strict=True)]
    assert found[0] != found[1.5]


def test_the_kinds_of_persona_text():
    known = {"TookALevelInBadass": Explanation("Got tough.", "Once weak, now tough.")}
    texts = {
        kind: persona_items(kind, "Ann", ["TookALevelInBadass", "HeroicBSOD", "HeroicBSOD"], known)
        for kind in ("tag", "sent", "doc", "name")
    }
    assert texts == {
        "tag": ["Took A Level In Badass", "Heroic BSOD"],
        "sent": ["Took A Level In Badass: Got tough.", "Heroic BSOD"],
        "doc": ["Took A Level In Badass: Once weak, now tough.", "Heroic BSOD"],
        "name": ["Ann"],
    }
    batch = batch_of(tiny("personatkg", persona="doc", item_words=4), SCENE)
    assert batch.context.items.lengths.max() == 4


def test_every_variant_has_one_vocabulary_and_writes_the_same_personas_and_untouched_reference():
    turns = [Turn("Tea?", "Bob"), Turn("Zanzibar, I'd say!", "Ann")]
    corpus = replace(
        CORPUS, conversations=[*CORPUS.split("train"), Conversation("x", turns, "test", PERSONAS)]
    )
    models = [tiny("personatkg", corpus, persona=kind) for kind in ("tag", "sent", "doc", "name")]
    assert len({tuple(model.vocabulary.words) for model in models}) == 1
    assert "zanzibar" not in models[0].vocabulary.words
    for model in models:
        (row,) = predict_rows(model, corpus, corpus.targets("test"), STRATEGIES[0])
        assert row["personas"] == {
            "Ann": ["Sweet Tooth: Loves cake.", "Old Salt: Lives for the sea.", "Night Owl"],
            "Bob": ["Old Salt: Lives for the sea."],
        }
        assert (row["reference"], row["n_tokens"], row["predicted_addressee"]) == (turns[1].text, 6, "Bob")


def test_words_that_only_personas_use_tell_personas_apart():
    model = tiny("personatkg", persona="tag")
    assert nll(model, SCENE, {"Ann": ["SweetTooth"]}) != nll(model, SCENE, {"Ann": ["NightOwl"]})


def test_only_training_replies_are_cut_and_a_cut_reply_has_no_end():
    turns = [Turn("tea", "Ann"), Turn("no no no no", "Bob")]
    corpus = Corpus("long", [Conversation(split, turns, split) for split in ("train", "test")])
    model = tiny("seq2seq", corpus, reply_words=3)
    replies = [model.examples(corpus, corpus.targets(split))[0].reply for split in ("train", "test")]
    assert replies == [(2, 2, 2), (2, 2, 2, 2, END)]


def test_replies_are_spaced_as_people_write():
    text = "well, i don't know... it's $5 (a so-so price)!"
    vocabulary = Vocabulary.most_frequent([text], 50)
    assert vocabulary.decode(vocabulary.encode(text.upper().replace("'", "’"))) == text


def test_embeddings_start_from_the_vectors(tmp_path):
    (tmp_path / "v.txt").write_text("tea 1 2 3\nowl 4 5 6\nother 7 8 9\n")
    model = tiny("personatkg", vectors=str(tmp_path / "v.txt"))
    words, table = model.vocabulary.words + model.extra_words, model.network.embedding.weight / 2
    assert [table[words.index(word)].tolist() for word in ("tea", "owl")] == [[1, 2, 3], [4, 5, 6]]


@pytest.mark.parametrize("family", FAMILIES)
def test_the_encoder_rate_slows_the_encoders_and_changes_nothing_else(family):
    moves, losses = [], []
    for share in (1.0, 0.25):
        model = tiny(family, encoder_rate=share).train()
        network = model.network
        watched = [
            (network.utterances.word_level.words.gru, "weight_hh_l0"),
            (network.decoder.cell, "weight_hh"),
        ]
        before = [getattr(*place).clone() for place in watched]
        losses.append(sum(model(batch_of(model, SCENE)).values()))
        losses[-1].backward()
        torch.optim.Adam(model.parameters(), lr=0.1).step()
        moves += [
            (getattr(*place) - old).abs().max().item() for place, old in zip(watched, before, strict=True)
        ]
    assert_close(*losses)
    assert moves == pytest.approx([0.1, 0.1, 0.025, 0.1], rel=1e-3)


@pytest.mark.parametrize("way", [BiGRU.stepwise, BiGRU.fused])
def test_slowed_weights_reach_both_ways_of_running_a_gru(way):
    layer = tiny("seq2seq", encoder_rate=0.25).network.utterances.sentence_level
    inputs, packing = torch.randn(3, 8), Packing(torch.tensor([3]))
    optimizer = torch.optim.SGD(layer.parameters(), lr=1.0)
    for _ in range(2):
        sum(way(layer, inputs, packing)).sum().backward()
        optimizer.step()
    assert_close(layer.fused(inputs, packing), layer.stepwise(inputs, packing))
