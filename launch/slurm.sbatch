#!/usr/bin/env bash
# sbatch [options] launch/slurm.sbatch [arguments of xljax train]. See docs/launch.md.
#SBATCH --job-name=xljax
#SBATCH --nodes=2
# JAX gives task i of a node GPU i, so these two must be equal, and each task must see all its node's GPUs.
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=8
#SBATCH --time=04:00:00
#SBATCH --signal=B:USR1@300
#SBATCH --requeue
#SBATCH --open-mode=append
set -u

# The warning goes through scancel, because srun answers a SIGTERM by killing its tasks.
out_of_time=
trap 'out_of_time=1; scancel --signal=TERM "$SLURM_JOB_ID"' USR1
# When the job is cancelled or preempted, Slurm signals the tasks itself. Stay until they have saved.
trap out_of_time= TERM

# A task that has saved exits with 143, which must not kill those still saving.
srun --kill-on-bad-exit=0 --cpus-per-task="$SLURM_CPUS_PER_TASK" xljax train "$@" --distributed &
step=$!
# A trap interrupts wait.
while kill -0 "$step" 2>/dev/null; do wait "$step"; done
wait "$step"
status=$?

if [[ $out_of_time && $status == 143 ]]; then
  scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
