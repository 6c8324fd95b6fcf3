"""A saved state gives back what was saved for the same inputs, and nothing else."""

import os

import numpy as np
import pytest

from gwsel.runtime.identity import difference, fingerprint, signature, stamp
from gwsel.runtime.log import Transcript, recording
from gwsel.runtime.state import DAMAGED, State, entries_of, finished_identity

VALUES = np.random.default_rng(0).normal(size=500)
IDENTITY = {"trait": signature(VALUES), "--maf": fingerprint(0.01)}


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "o.checkpoint"


def test_a_signature_allows_for_rounding_and_for_nothing_more():
    def changed(values):
        return difference(IDENTITY | {"trait": signature(values)}, IDENTITY)

    assert changed(np.nextafter(VALUES, 9)) is None
    for one, other in np.random.default_rng(1).permutation(500).reshape(-1, 2):
        swapped, moved = VALUES.copy(), VALUES.copy()
        swapped[[one, other]] = VALUES[[other, one]]
        moved[one] += 1e-6
        assert changed(swapped) == changed(moved) == "trait"


def test_a_stamp_follows_the_size_and_the_time_but_not_the_name(tmp_path):
    (path := tmp_path / "a").write_text("1")
    before = stamp([path])
    path = path.rename(tmp_path / "b")
    assert stamp([path]) == before != stamp([tmp_path / "a"])
    os.utime(path, ns=(0, 0))
    assert stamp([path]) != before


@pytest.mark.parametrize(
    ("identity", "what"),
    [
        (IDENTITY | {"--maf": fingerprint(0.05)}, "--maf"),
        (IDENTITY | {"--mac": fingerprint(5)}, "--mac"),
        ({"--maf": IDENTITY["--maf"]}, "trait"),
    ],
)
def test_a_state_of_other_inputs_is_removed_and_the_input_is_named(folder, identity, what):
    State(IDENTITY, folder).write("step", {"beta": VALUES, "size": 3})
    saved = State(IDENTITY, folder).keep("step", lambda: 1 / 0)
    assert saved["size"] == 3 and saved["beta"].tobytes() == VALUES.tobytes()
    with recording(Transcript(False)) as lines:
        assert State(identity, folder).read("step") is None
    assert lines[0].endswith(f"({what})") and not folder.exists()


def test_a_folder_without_an_identity_is_removed_unread(folder):
    State(IDENTITY, folder).write("step", {"size": 3})
    (folder / "identity.npz").unlink()
    assert State(IDENTITY, folder).read("step") is None and not folder.exists()


def test_files_go_back_to_the_last_commit(folder):
    state = State(IDENTITY, folder)
    assert state.resume() is None and not folder.exists()
    state.append("a", b"one\n")
    state.commit({"place": 1})
    state.append("a", b"two\n")
    state.append("b", b"two\n")
    assert State(IDENTITY, folder).resume() == {"place": 1}
    assert [state.file(name).read_bytes() for name in "ab"] == [b"one\n", b""]


def test_a_finished_part_that_has_lost_rows_starts_again(folder):
    state = State(IDENTITY, folder)
    state.append("a", b"one\n")
    state.commit({"place": 1})
    assert finished_identity(folder) is None
    state.finish()
    assert finished_identity(folder) == IDENTITY
    os.truncate(state.file("a"), 2)
    assert state.resume() is None and not state.is_finished
    state.append("a", b"again\n")
    assert state.resume() is None and state.file("a").read_bytes() == b""


def test_only_the_lasting_entries_that_a_run_used_are_passed_on(folder):
    first = State(IDENTITY, folder)
    for name in ("used", "unused"):
        first.write(name, {"beta": VALUES}, lasting=True)
    second = State(IDENTITY, folder)
    second.read("used", lasting=True)
    second.write("components", {"scores": VALUES})
    assert list(entries_of(second.to_bytes(notes={"size": 3}))) == ["used", "notes"]


def test_any_wrong_byte_is_found_or_does_no_harm():
    data = State({}).to_bytes(step={"beta": VALUES[:2]})
    for place in range(len(data)):
        for byte in (data[place] ^ 1, 65):
            try:
                entries = entries_of(data[:place] + bytes([byte]) + data[place + 1 :])
            except DAMAGED:
                continue
            assert all(entry["beta"].tobytes() == VALUES[:2].tobytes() for entry in entries.values())
