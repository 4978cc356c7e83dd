"""For each system, what sets it apart from Seq2Seq or from the full model."""

import math

import pytest
import torch
from torch.testing import assert_close

from reference_models.corpora.conversation import Conversation, Corpus, Turn
from reference_models.persona.baselines import Ngram, NgramSettings
from reference_models.persona.dialogue_gcn import RelationalLayer, relations
from reference_models.persona.sirnn import InteractiveGRU
from reference_models.prediction import predict_rows
from reference_models.settings import Decoding
from tests.helpers.persona import CORPUS, FAMILIES, PERSONAS, batch_of, nll, tiny

TEXTS = ["tea .", "no rain", "why", "cake yes", "sea home"]


def scene(*speakers):
    return list(zip(speakers, TEXTS, strict=False))


SCENE = scene("Bob", "Ann", "Cy", "Bob", "Ann")


def encode(model, turns=SCENE, personas=PERSONAS):
    return model.network.encode(batch_of(model, turns, personas=personas).context, None)


@pytest.mark.parametrize("family", FAMILIES)
def test_who_reads_which_persona_and_who_knows_the_speakers(family):
    model = tiny(family)
    plain = nll(model, SCENE)
    assert (nll(model, SCENE, PERSONAS | {"Ann": ["Grump"]}) != pytest.approx(plain, abs=1e-5)) == (
        family not in {"seq2seq", "dialoguegcn", "sirnn"}
    )
    assert (nll(model, SCENE, PERSONAS | {"Cy": ["OldSalt"]}) != pytest.approx(plain, abs=1e-5)) == (
        family in {"personatkg", "without-gcn", "without-as"}
    )
    assert (nll(model, scene("Cy", "Ann", "Cy", "Bob", "Ann")) != pytest.approx(plain, abs=1e-5)) == (
        family not in {"seq2seq", "per-seq2seq", "postks", "without-gcn"}
    )


@pytest.mark.parametrize("family", FAMILIES)
def test_every_parameter_learns(family):
    model = tiny(family).train()
    sum(model(model.collate(model.examples(CORPUS, CORPUS.targets("train")))).values()).backward()
    assert [name for name, p in model.named_parameters() if p.grad is None or not p.grad.any()] == []


def test_seq2seq_attends_to_earlier_turns_and_not_only_to_its_first_state():
    model = tiny("seq2seq")
    encoding = encode(model)
    loss, _ = model.network.score(encoding, batch_of(model, SCENE).gold.reply)
    (gradient,) = torch.autograd.grad(loss.sum(), encoding.memory)
    assert gradient[0, 0].any()


def test_dialoguegcn_types_edges_by_both_speakers_and_direction():
    types = relations(torch.tensor([[1, 0, 1, 0, 2]]))[0]
    assert types[1, 0] == types[3, 2] == types[3, 0]
    assert len({int(types[edge]) for edge in [(1, 0), (1, 2), (2, 1), (2, 0), (4, 0), (1, 4)]}) == 6


def test_dialoguegcns_relational_layer_is_its_formula():
    torch.manual_seed(0)
    layer, g, weights = RelationalLayer(3), torch.randn(5, 3), torch.rand(5, 5).softmax(-1)
    types = relations(torch.tensor([[1, 0, 1, 0, 2]]))[0]
    expected = []
    for i in range(5):
        total = weights[i, i] * layer.own(g[i])
        for j in set(range(5)) - {i}:
            w_r = (layer.mixtures[types[i, j], :, None, None] * layer.bases.weight.view(-1, 3, 3)).sum(0)
            total = (
                total
                + weights[i, j] / sum(types[i, k] == types[i, j] for k in range(5) if k != i) * w_r @ g[j]
            )
        expected.append(total.relu())
    got = layer(g[None], weights[None], types[None], ~torch.eye(5, dtype=torch.bool)[None])
    assert_close(got[0], torch.stack(expected))


def test_sirnn_takes_the_labelled_addressee_or_else_the_last_other_speaker():
    turns = [
        *scene("Bob", "Cy", "Cy", None),
        Turn("no", "Ann", reply_to=0),
        Turn("tea", "Cy", addressee="Bob"),
    ]
    batch = batch_of(tiny("sirnn"), [*turns, ("Ann", "why")])
    ann, cy, bob = 0, 1, 2
    assert batch.context.speakers.tolist() == [[bob, cy, cy, -1, ann, cy]]
    assert batch.context.addressees.tolist() == [[-1, bob, bob, -1, bob, bob]]
    assert batch.gold.addressee.tolist() == [cy]


def test_sirnn_updates_sender_addressee_and_observer_each_by_its_own_cell():
    model = tiny("sirnn")
    network, context = model.network, batch_of(model, scene("Bob", "Cy", "Ann")).context
    h_u, zero = torch.randn(1, 2, 8), torch.zeros(1, 8)
    said = torch.cat([zero, h_u[:, 0]], -1)
    bob, ann, cy = (
        network.sender(said, zero, zero),
        network.observer(said, zero),
        network.observer(said, zero),
    )
    said = torch.cat([cy, h_u[:, 1]], -1)
    expected = [network.observer(said, ann), network.sender(said, cy, bob), network.addressee(said, bob, cy)]
    assert_close(network.track(h_u, context), torch.stack(expected, 1))


def test_sirnns_cell_resets_each_party_by_its_own_gate_and_keeps_part_of_its_state():
    cell = InteractiveGRU(1, 1)
    cell.gates.weight.data.zero_()
    cell.gates.bias.data = torch.tensor([0.2, 0.6, 0.9]).logit()  # reset own, reset other, keep
    cell.proposal.weight.data, cell.proposal.bias.data = torch.tensor([[0.1, 0.2, -0.3]]), torch.zeros(1)
    said, own, other = torch.tensor([[[1.0]], [[2.0]], [[3.0]]])
    proposal = math.tanh(0.1 * 1 + 0.2 * 0.2 * 2 - 0.3 * 0.6 * 3)
    assert cell(said, own, other).item() == pytest.approx(0.9 * 2 + 0.1 * proposal)


def test_sirnn_learns_to_select_the_addressee():
    model = tiny("sirnn").train()
    assert model(batch_of(model, SCENE))["selection"].item() == pytest.approx(
        -math.log(encode(model).addressee[0, 1].item())
    )


def test_postks_selects_one_item_by_the_prior_at_test_time_and_samples_the_posterior_in_training():
    model = tiny("postks")
    network, batch = model.network, batch_of(model, SCENE)
    items = network.knowledge(batch.context.items, network.embedding)[:3]  # Ann's
    encoding = encode(model)
    assert_close(encoding.knowledge[0], items[(items @ encoding.start[0]).argmax()])

    y = network.knowledge(batch.gold.reply, network.embedding)
    prior = (items @ encoding.start[0]).softmax(0)
    posterior = (items @ network.posterior(torch.cat([encoding.start, y], -1))[0]).softmax(0)
    kl, drawn = (posterior * (posterior / prior).log()).sum(), set()
    for _ in range(40):
        trained = network.encode(batch.context, batch.gold)
        ((item,),) = torch.isclose(items, trained.knowledge, atol=1e-5).all(1).nonzero().tolist()
        bag_of_words = -network.bag_of_words(items[item]).log_softmax(0)[batch.gold.reply.ids[0]].sum()
        assert_close(trained.loss, kl + bag_of_words)
        drawn.add(item)
    assert len(drawn) > 1


def test_postks_gates_a_word_gru_and_a_knowledge_gru():
    model = tiny("postks")
    decoder, encoding, word = model.network.decoder, encode(model), torch.randn(1, 6)
    memory, state = decoder.memory_of(encoding), encoding.start
    attended = decoder.attend(state, memory)
    s_y = decoder.cell(torch.cat([word, attended], -1), state)
    s_k = decoder.knowledge_cell(torch.cat([encoding.knowledge, attended], -1), state)
    # Lian et al.'s r, which weighs the state of the word GRU.
    r = decoder.w_z(torch.cat([decoder.w_y(s_y).tanh(), decoder.w_k(s_k).tanh()], -1)).sigmoid()
    expected, swapped = r * s_y + (1 - r) * s_k, r * s_k + (1 - r) * s_y
    assert (expected - swapped).abs().max() > 0.01
    assert_close(decoder.step(word, state, memory), expected)


@pytest.mark.parametrize("family", ["personatkg", "without-gcn", "without-as"])
def test_each_ablation_removes_its_part_and_no_other(family):
    model = tiny(family)
    encoding, changed = encode(model), encode(model, personas=PERSONAS | {"Cy": ["OldSalt"]})
    utterances_see_personas = not torch.allclose(encoding.memory[:, :4], changed.memory[:, :4])
    assert utterances_see_personas == (family != "without-gcn")
    selects = family != "without-as"
    assert (encoding.addressee is not None) == selects
    assert (model.train()(batch_of(model, SCENE))["selection"] > 0) == selects


def replies_corpus(train, test):
    scenes = [
        Conversation(f"{split}{n}", [Turn("hello", "A"), Turn(text, "B")], split)
        for split, texts in [("train", train), ("test", test)]
        for n, text in enumerate(texts)
    ]
    return Corpus("replies", scenes)


def test_kneser_ney_and_unigram_by_hand():
    corpus = replies_corpus(["a b", "a b", "b a"], ["a zebra"])
    # With E for the end: Ea 2, ab 2, bE 2, Eb 1, ba 1, aE 1, so D = 3 / (3 + 2 * 3).
    # Each of a, b and E follows two words; plus one, and one for <unk>, P_cont is 3/10 each and 1/10.
    bigram = (2 - 1 / 3 + 2 / 3 * 0.3) / 3 * (2 / 3 * 0.1) / 3 * 0.3
    for order, probability in [(2, bigram), (1, 4 / 13 * 1 / 13 * 4 / 13)]:
        model = Ngram.create(NgramSettings(order=order), corpus)
        (row,) = predict_rows(model, corpus, corpus.targets("test"), Decoding())
        assert (row["nll"], row["n_tokens"]) == (pytest.approx(-math.log(probability)), 3)
        assert [model.after(word).sum() for word in range(4)] == pytest.approx([1] * 4)
        assert row["prediction"] == "a b" or order == 1


def test_the_ngram_model_counts_the_networks_tokens():
    rows = [
        predict_rows(model, CORPUS, CORPUS.targets("test"), Decoding(max_tokens=2))
        for model in (Ngram.create(NgramSettings(vocabulary=8), CORPUS), tiny("personatkg", vocabulary=8))
    ]
    shared = [[(r["n_tokens"], r["personas"], r["context"]) for r in own] for own in rows]
    assert shared[0] == shared[1]


@pytest.mark.parametrize("family", FAMILIES)
def test_a_network_that_reads_personas_warns_once_if_the_corpus_has_none(family, caplog):
    model, scene = tiny(family), [("Ann", "tea"), ("Bob", "no cake")]
    reads_personas = nll(model, scene) != nll(model, scene, PERSONAS | {"Bob": ["Grump"]})
    assert not caplog.messages
    turns = [Turn(text, speaker) for speaker, text in scene]
    corpus = Corpus(f"for {family}", [Conversation("1", turns, "test", {"Ann": []})])
    for _ in range(2):
        model.examples(corpus, corpus.targets("test"))
    assert ["has no personas" in message for message in caplog.messages] == [True] * reads_personas
