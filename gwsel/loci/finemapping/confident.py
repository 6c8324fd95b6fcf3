"""The fine-mapping of a fit's confident loci."""

import numpy as np

from gwsel.cohort.model import Cohort
from gwsel.ld.genome import Genome
from gwsel.loci.find import Loci
from gwsel.loci.finemapping.genome_wide import FineMap, Tested, fine_map
from gwsel.stats import normal_deviate


def map_confident_loci(cohort: Cohort, loci: Loci, level: float) -> FineMap:
    confident, members = loci.table.LOCUS[loci.table.CONFIDENT == 1], loci.members
    tested = Tested(
        cohort.matrix,
        Genome.of(cohort.variants),
        normal_deviate(-np.log(10) * loci.associations.NEG_LOG10_P.to_numpy()),
        loci.model.blocks,
        lambda block: loci.model.background.null(block).adjustment,
        members.index[members.LOCUS.isin(confident) & members.ROLE.isin(["lead", "signal"])].to_numpy(),
        loci.assignment + 1,
        loci.summary["reach"],
    )
    return fine_map(tested, level)
