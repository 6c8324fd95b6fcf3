import errno
import os
import tempfile

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gwsel.genotypes import segments
from gwsel.genotypes.segments import FileSegment


def test_no_read_or_write_exceeds_the_limit(monkeypatch):
    sizes, pwrite, preadv = [], os.pwrite, os.preadv
    monkeypatch.setattr(segments, "MOST_BYTES_AT_ONCE", 16)
    monkeypatch.setattr(
        os, "pwrite", lambda file, data, at: sizes.append(len(data)) or pwrite(file, data, at)
    )
    monkeypatch.setattr(os, "preadv", lambda file, to, at: sizes.append(len(to[0])) or preadv(file, to, at))
    rows, back = np.arange(70, dtype=np.uint8).reshape(10, 7), np.zeros((10, 7), np.uint8)
    segment = FileSegment.temporary(10, 7)
    segment.write(0, rows)
    segment.read(0, back)
    assert_array_equal(back, rows)
    assert max(sizes) == 16


def test_a_full_disk_names_its_folder(monkeypatch, tmp_path):
    def fail(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(os, "pwrite", fail)
    with pytest.raises(OSError, match=f"{tmp_path}: .*No space left.*TMPDIR"):
        FileSegment.temporary(1, 1).write(0, np.zeros((1, 1), np.uint8))
