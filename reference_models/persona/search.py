"""Batched greedy, sampled and beam decoding. A reply never depends on the others in its batch."""

from collections.abc import Callable

import torch
from torch import Tensor

from reference_models.persona.decoder import Encoding, Memory
from reference_models.persona.seq2seq import Seq2Seq
from reference_models.persona.vocabulary import END, UNKNOWN


def greedy(network: Seq2Seq, encoding: Encoding, max_words: int) -> list[list[int]]:
    return _decode(network, encoding, max_words, lambda log_p, rows, step: log_p.argmax(-1))


def sample(
    network: Seq2Seq, encoding: Encoding, draws: Tensor, top_k: int, temperature: float
) -> list[list[int]]:
    """Top-k sampling, driven by each reply's own uniform random numbers ``draws`` (B, max words)."""

    def choose(log_p: Tensor, rows: Tensor, step: int) -> Tensor:
        best, words = log_p.topk(min(top_k, log_p.shape[1]))
        cumulative = (best / temperature).softmax(-1).cumsum(-1)
        passed = cumulative < draws[rows, step, None] * cumulative[:, -1:]
        return words.gather(1, passed.sum(-1, keepdim=True))[:, 0]

    return _decode(network, encoding, draws.shape[1], choose)


def beam(network: Seq2Seq, encoding: Encoding, max_words: int, width: int) -> list[list[int]]:
    """Beam search over finished and unfinished replies. The best mean log probability per word wins."""
    size, device = len(encoding.start), encoding.start.device
    memory = tuple(part.repeat_interleave(width, 0) for part in network.decoder.memory_of(encoding))
    state = encoding.start.float().repeat_interleave(width, 0)
    offsets = torch.arange(size, device=device)[:, None] * width
    words = torch.full((size * width, 1), END, device=device)
    scores = torch.full((size, width), -torch.inf, device=device)
    scores[:, 0] = 0
    ended = torch.zeros(size * width, dtype=torch.bool, device=device)
    for step in range(max_words):
        log_p, state = _advance(network, words[:, -1], state, memory, step)
        log_p[ended] = -torch.inf
        log_p[ended, END] = 0
        scores, best = (scores.view(-1, 1) + log_p).view(size, -1).topk(width)
        parents, word = (best // log_p.shape[1] + offsets).flatten(), (best % log_p.shape[1]).flatten()
        words, state, ended = torch.cat([words[parents], word[:, None]], 1), state[parents], word == END
        if ended.all():
            break
    lengths = (words != END).sum(1) + ended
    winners = (scores / lengths.view(size, width)).argmax(1) + offsets[:, 0]
    return _until_end(words[winners, 1:])


def _decode(
    network: Seq2Seq, encoding: Encoding, max_words: int, choose: Callable[[Tensor, Tensor, int], Tensor]
) -> list[list[int]]:
    memory, state = network.decoder.memory_of(encoding), encoding.start.float()
    rows = torch.arange(len(state), device=state.device)
    words = torch.full((len(state), max_words), END, device=state.device)
    word = words[:, 0].clone()
    for step in range(max_words):
        log_p, state = _advance(network, word, state, memory, step)
        words[rows, step] = word = choose(log_p, rows, step)
        unfinished = word != END
        if not unfinished.any():
            break
        rows, word, state = rows[unfinished], word[unfinished], state[unfinished]
        memory = tuple(part[unfinished] for part in memory)
    return _until_end(words)


def _advance(
    network: Seq2Seq, word: Tensor, state: Tensor, memory: Memory, step: int
) -> tuple[Tensor, Tensor]:
    state = network.decoder.step(network.embedding(word), state, memory)
    logits = network.output(state).float()
    logits[:, UNKNOWN] = -torch.inf
    if step == 0:
        logits[:, END] = -torch.inf
    return logits.log_softmax(-1), state


def _until_end(words: Tensor) -> list[list[int]]:
    return [row[: row.index(END)] if END in row else row for row in words.tolist()]
