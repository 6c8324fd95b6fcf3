#!/bin/bash
# A Slurm job to adapt by hand. gwsel takes its threads and its memory budget from the allocation.
#
#     sbatch scripts/fit.sbatch --bfile cohort --pheno traits.tsv --pheno-name height --out height
#
# If the job is preempted, or submitted again after its time limit, it resumes from its checkpoint.
#SBATCH --job-name=gwsel
#SBATCH --cpus-per-task=8
#SBATCH --mem=16G
#SBATCH --time=12:00:00
#SBATCH --requeue
#SBATCH --open-mode=append

exec gwsel fit "$@"
