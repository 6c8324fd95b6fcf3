#!/bin/bash
# Every trait of a table, as a job array. The traits of one job share their passes over the genome.
#
#     scripts/submit_traits.sh BFILE PHENO COVAR JOBS OUT [flags of gwsel submit]
#
# Add --dry-run to see the job first, and --queue or --account if your cluster wants them.
set -euo pipefail

if [ $# -lt 5 ]; then
    echo "usage: $0 BFILE PHENO COVAR JOBS OUT [flags of gwsel submit]" >&2
    exit 2
fi
# A filter among the user's flags takes the place of its default here.
filters=()
for default in --maf=0.001 --geno=0.05; do
    [[ " ${*:6} " =~ " ${default%=*}"[\ =] ]] || filters+=("$default")
done
gwsel submit --bfile="$1" --pheno="$2" --pheno-name all --covar="$3" --array="$4" --out="$5" \
    "${filters[@]}" "${@:6}"
