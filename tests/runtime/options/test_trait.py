import pytest

from gwsel.errors import InputError
from gwsel.runtime.options.trait import TraitOptions


def test_an_event_implies_cox():
    assert TraitOptions(event_name="DIED").family == "cox"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"family": "poisson"}, "one of"),
        ({"family": "cox"}, "needs --event-name"),
        ({"family": "gaussian", "event_name": "DIED"}, "must be cox"),
        ({"family": "binomial", "inverse_normal": True}, "must be gaussian"),
    ],
)
def test_contradictions(options, message):
    with pytest.raises(InputError, match=message):
        TraitOptions(**options)
