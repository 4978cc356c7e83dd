import gzip
import hashlib
import os
import ssl
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from urllib.error import URLError

import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import save_file
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

from mpc_eval import InputError, load_vectors
from mpc_eval.vectors.loading import GENSIM_DATA

KeyedVectors = pytest.importorskip("gensim.models").KeyedVectors

WORDS = ["the", "null", '"', "café", "#", "1.5"]
MATRIX = np.random.default_rng(0).normal(size=(6, 5)).astype(np.float32)


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("MPC_EVAL_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("GENSIM_DATA_DIR", str(tmp_path / "gensim"))
    return tmp_path / "cache"


def saved(path, **options):
    vectors = KeyedVectors(5)
    vectors.add_vectors(WORDS, MATRIX)
    vectors.save_word2vec_format(str(path), **options)
    return path


def test_every_format_gives_the_same_vectors_and_fingerprint(tmp_path):
    formats = {"glove.txt": {"write_header": False}, "ft.vec.bz2": {}, "w2v.bin.gz": {"binary": True}}
    loaded = [load_vectors(saved(tmp_path / name, **options)) for name, options in formats.items()]
    for vectors in loaded:
        matrix, known = vectors.lookup([*WORDS[::-1], "zebra"])
        assert np.array_equal(matrix, [*MATRIX[::-1], np.zeros(5)])
        assert known.tolist() == [True] * 6 + [False]
    assert len({vectors.fingerprint for vectors in loaded}) == 1


def test_words_with_spaces_repeats_and_windows_line_ends(tmp_path):
    (tmp_path / "v.txt").write_bytes(b"\xef\xbb\xbfa 1 2 \r\n. . . 3 4\r\n\r\n. 5 6\r\na 7 8")
    assert load_vectors(tmp_path / "v.txt").lookup(["a", "."])[0].tolist() == [[1, 2], [5, 6]]


def test_the_cache_is_reused_renewed_and_mended(tmp_path, cache):
    path = tmp_path / "v.txt"
    path.write_text("a 1 2\n")
    load_vectors(path)
    (converted,) = (cache / "vectors").iterdir()
    os.utime(converted, (0, 0))
    load_vectors(path)
    assert converted.stat().st_mtime == 0
    path.write_text("a 3 4\n")
    os.utime(path, (5, 5))
    assert load_vectors(path).lookup(["a"])[0].tolist() == [[3, 4]]
    converted.write_bytes(converted.read_bytes()[4:])
    assert load_vectors(path).lookup(["a"])[0].tolist() == [[3, 4]]


def test_an_unwritable_cache_is_no_obstacle(tmp_path, cache):
    cache.write_text("a file where the folder should be")
    assert np.array_equal(load_vectors(saved(tmp_path / "v.txt")).lookup(WORDS)[0], MATRIX)


@pytest.mark.parametrize(
    ("name", "options"),
    [("v.txt", {"write_header": False}), ("v.vec", {}), ("v.bin", {"binary": True}), ("v.txt.gz", {})],
)
def test_a_cut_off_file_is_named_and_leaves_no_cache(tmp_path, cache, name, options):
    path = saved(tmp_path / name, **options)
    path.write_bytes(path.read_bytes()[:-18])
    with pytest.raises(InputError, match=f"{name}.*cut off"):
        load_vectors(path)
    assert not list((cache / "vectors").iterdir())


@pytest.mark.parametrize(
    "text", ["", "words only\nhere too\n", "a 1 nan\n", "2 2\na 1 2\n", "a 1.0 2.0\nb 1.0 2.0 3.0\n"]
)
def test_other_files_are_refused(tmp_path, text):
    (tmp_path / "v.txt").write_text(text)
    with pytest.raises(InputError, match=r"v\.txt"):
        load_vectors(tmp_path / "v.txt")


def test_a_name_is_downloaded_once_and_a_broken_transfer_leaves_nothing(tmp_path, cache, monkeypatch):
    requests = []

    class Handler(SimpleHTTPRequestHandler):
        def copyfile(self, source, target):
            requests.append(self.path)
            target.write(source.read(10 if len(requests) == 1 else None))

    folder = tmp_path / "site/glove-wiki-gigaword-300"
    folder.mkdir(parents=True)
    (folder / "glove-wiki-gigaword-300.gz").write_bytes(gzip.compress(b"1 2\na 1 2\n"))
    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder.parent)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("MPC_EVAL_VECTORS_URL", f"http://127.0.0.1:{server.server_port}")
        for fault in ("received 10 of", "not the published 29e9329a"):
            with pytest.raises(InputError, match=fault):
                load_vectors("glove")
            assert not list((cache / "downloads").iterdir())
        checksum = hashlib.md5((folder / "glove-wiki-gigaword-300.gz").read_bytes()).hexdigest()
        monkeypatch.setitem(GENSIM_DATA, "glove-wiki-gigaword-300", checksum)
        assert [load_vectors("glove").lookup(["a"])[0].tolist() for _ in range(2)] == [[[1, 2]]] * 2
        with pytest.raises(InputError, match="404"):
            load_vectors("glove-twitter-25")
        with pytest.raises(InputError, match="no such vectors file"):
            load_vectors("glove.6B.300d.txt")
        with pytest.raises(InputError, match="lemmas with a part of speech"):
            load_vectors("word2vec-ruscorpora-300")
        server.shutdown()
    assert len(requests) == 3


def test_a_certificate_failure_names_its_remedy(monkeypatch):
    def refuse(*_, **__):
        raise URLError(
            ssl.SSLCertVerificationError(1, "[SSL: CERTIFICATE_VERIFY_FAILED] certificate verify failed")
        )

    monkeypatch.setattr("urllib.request.urlopen", refuse)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", refuse)
    for name in ("glove-twitter-50", "hf:nobody/nothing"):
        with pytest.raises(InputError, match="SSL_CERT_FILE"):
            load_vectors(name)


def test_numberbatchs_keys_are_read_as_english_words(tmp_path):
    (tmp_path / "v.txt").write_text("3 2\n/c/de/gift 9 9\n/c/en/gift 1 2\n/c/fr/chat 3 4\n")
    matrix, known = load_vectors(tmp_path / "v.txt").lookup(["chat", "gift"])
    assert (matrix.tolist(), known.tolist()) == ([[0, 0], [1, 2]], [False, True])


@pytest.mark.parametrize("space", ["▁", "Ġ"])
def test_a_space_is_no_piece_of_a_word_whoever_adds_it(tmp_path, space):
    vocabulary = {piece: index for index, piece in enumerate([space, "a", "b", "7", f"{space}b"])}
    tokenizer = Tokenizer(models.BPE(vocabulary, [(space, "b")]))
    if space == "▁":  # as Llama 2
        tokenizer.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    else:
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    save_file({"model.embed_tokens.weight": np.eye(5, dtype=np.float32)}, tmp_path / "model.safetensors")
    assert load_vectors(f"hf:{tmp_path}").lookup(["b", "7"])[0].tolist() == np.eye(5)[[4, 3]].tolist()


@pytest.mark.parametrize("dtype", [np.float32, ml_dtypes.bfloat16])
def test_a_models_words_are_the_mean_of_their_pieces(tmp_path, dtype):
    tokenizer = Tokenizer(models.WordPiece({"[UNK]": 0, "play": 1, "##ing": 2}, unk_token="[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.add_special_tokens(["[UNK]"])
    tokenizer.enable_padding(length=8)
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    with pytest.raises(InputError, match="cannot load"):
        load_vectors(f"hf:{tmp_path}")
    table = np.array([[9, 9], [1, 2], [3, 6]], dtype)
    save_file({"embeddings.word_embeddings.weight": table, "other": table}, tmp_path / "model.safetensors")
    matrix, known = load_vectors(f"hf:{tmp_path}").lookup(["playing", "zebra", "play"])
    assert (matrix.tolist(), known.tolist()) == ([[2, 4], [0, 0], [1, 2]], [True, False, True])
