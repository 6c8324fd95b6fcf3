"""Forward selection that swaps variants at each size, for as long as that gains."""

from gwsel.selection.methods._greedy import Greedy
from gwsel.selection.methods.forward import ForwardSelection


class Swapping(ForwardSelection, name="l0"):
    moves_a_size = 3.0

    def _move(self, size: int, search: Greedy) -> bool:
        return search.swap() if search.size == size else search.grow()
