import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from mpc_eval.lm.cache import FILE_NAME, Cache


@pytest.fixture(autouse=True)
def file(tmp_path, monkeypatch):
    monkeypatch.setenv("MPC_EVAL_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache" / FILE_NAME


def lengths(items, seen, recipe=("model", "revision"), fail_on=None):
    def compute(batch):
        if fail_on in batch:
            raise KeyboardInterrupt
        seen.extend(batch)
        return [float(len(item)) for item in batch]

    def pairs(missing):
        missing = sorted(missing, key=len)
        return [missing[start : start + 2] for start in range(0, len(missing), 2)]

    with Cache(float, *recipe) as cache:
        return cache.fill(items, compute, pairs, "Measuring")


def test_each_input_is_computed_once_for_each_recipe():
    seen = []
    assert lengths(["ccc", "a", "ccc", "bb"], seen) == [3, 1, 3, 2]
    assert lengths(["bb", "dddd"], seen) == [2, 4]
    assert seen == ["a", "bb", "ccc", "dddd"]
    lengths(["a"], seen, recipe=("model", "later revision"))
    assert seen[4:] == ["a"]


def test_finished_batches_survive_an_interruption():
    seen = []
    with pytest.raises(KeyboardInterrupt):
        lengths(["a", "bb", "ccc"], seen, fail_on="ccc")
    lengths(["a", "bb", "ccc"], seen)
    assert seen == ["a", "bb", "ccc"]


def test_inputs_stay_apart_and_are_not_stored(file):
    items = [("a", "bc"), ("ab", "c"), "abc", "\ud800", "a private remark", *map(str, range(1200))]
    values = {item: bytes([index % 256, index // 256]) for index, item in enumerate(items)}
    with Cache(bytes, "m") as cache:
        cache.put(values)
        assert cache.get([*items, "absent"]) == values
    assert b"private" not in file.read_bytes()


@pytest.mark.parametrize("damage", ["overwritten", "cut", "value", "table"])
def test_a_damaged_cache_is_rebuilt(file, damage):
    items = [str(number) for number in range(400)]
    right = lengths(items, [])
    if damage == "overwritten":
        file.write_bytes(b"not a database" * 100)
    elif damage == "cut":
        file.write_bytes(file.read_bytes()[:9000])
    else:
        statement = {
            "value": "UPDATE answers SET value = x'cb4059000000000000'",
            "table": "ALTER TABLE answers RENAME COLUMN value TO other",
        }[damage]
        with closing(sqlite3.connect(file)) as connection, connection:
            connection.execute(statement)
    assert lengths(items, []) == right
    seen = []
    assert lengths(items, seen) == right
    assert not seen


def test_a_folder_that_cannot_be_written_costs_only_a_warning(file):
    file.parent.write_text("a file is in the way")
    assert lengths(["a", "bb"], []) == [1, 2]
    with Cache(float, "m") as cache:
        cache.put({"a": 1.0})
    assert "MPC_EVAL_CACHE" in cache.warning


def test_two_processes_share_it():
    program = """
import sys
from mpc_eval.lm.cache import Cache
with Cache(int, "m") as cache:
    print(flush=True)
    input()
    for number in range(int(sys.argv[1]), 600, 2):
        cache.put({number: number})
assert cache.warning is None, cache.warning
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        subprocess.Popen([sys.executable, "-c", program, "0"], **pipes) as even,
        subprocess.Popen([sys.executable, "-c", program, "1"], **pipes) as odd,
    ):
        for process in (even, odd):
            process.stdout.readline()
        for process in (even, odd):
            process.stdin.write(b"\n")
            process.stdin.flush()
    assert (even.returncode, odd.returncode) == (0, 0)
    with Cache(int, "m") as cache:
        assert cache.get(range(600)) == {number: number for number in range(600)}
