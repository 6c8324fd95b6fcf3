import errno
import fcntl

import pytest

from gwsel.errors import InputError
from gwsel.results.files import locked


def failing(code):
    def flock(*_):
        raise OSError(code, "failed")

    return flock


@pytest.mark.parametrize("code", [524, errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, errno.EINVAL])
def test_a_file_system_without_locks_is_written_to(tmp_path, monkeypatch, code):
    monkeypatch.setattr(fcntl, "flock", failing(code))
    with locked(tmp_path / "o.lock"):
        assert (tmp_path / "o.lock").exists()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("code", [errno.EWOULDBLOCK, errno.EACCES])
def test_a_lock_that_is_held_stays_with_its_holder(tmp_path, monkeypatch, code):
    monkeypatch.setattr(fcntl, "flock", failing(code))
    with pytest.raises(InputError, match="another run is writing"), locked(tmp_path / "o.lock"):
        pass
    assert (tmp_path / "o.lock").exists()
