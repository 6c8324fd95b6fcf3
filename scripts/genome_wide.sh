#!/bin/bash
# One trait from genotypes to a score on held-out samples: plan, scan, fit and score.
#
#     scripts/genome_wide.sh BFILE PHENO TRAIT COVAR TEST_SAMPLES OUT [flags of gwsel fit]
#
# BFILE may be a pattern in quotes, such as 'ukb_chr{1:22}'. TEST_SAMPLES lists FID and IID.
# If the fit is interrupted, the same command resumes it.
set -euo pipefail

if [ $# -lt 6 ]; then
    echo "usage: $0 BFILE PHENO TRAIT COVAR TEST_SAMPLES OUT [flags of gwsel fit]" >&2
    exit 2
fi
bfile=$1 pheno=$2 trait=$3 covar=$4 test_samples=$5 out=$6
shift 6

# A filter among the user's flags takes the place of its default here.
filters=()
for default in --maf=0.001 --geno=0.05 --hwe=1e-15; do
    [[ " $* " =~ " ${default%=*}"[\ =] ]] || filters+=("$default")
done
training=(
    --bfile="$bfile" --pheno="$pheno" --pheno-name="$trait" --covar="$covar" --remove="$test_samples"
    --out="$out"
)
gwsel plan "${training[@]}" "${filters[@]}" "$@"
gwsel scan "${training[@]}" --maf 0.001 --geno 0.05 --hwe 1e-15
gwsel fit "${training[@]}" "${filters[@]}" "$@"
gwsel score --model="$out" --bfile="$bfile" --keep="$test_samples" --out="$out.test"
