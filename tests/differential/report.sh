#!/bin/bash
# The body of every script. It prints what the job was given, and nothing that depends on the choice of hosts.
job=$(scontrol --details show job "$SLURM_JOB_ID")

# Slurm 22.05 says TRES where later releases say AllocTRES.
tres() { grep -E '^ *(Alloc)?TRES=' <<<"$job" | grep -oP "\b$1=\K[^,]+"; }

# The job's total of a GRES, such as gpu or gpu:a100. Without accounting, it is not among the TRES.
gres() {
  grep -oP 'JOB_GRES=\K.*' <<<"$job" | tr , '\n' |
    awk -F : -v name="$1:" 'index($0, name) == 1 { total += $NF } END { print total + 0 }'
}

echo "nodes=$SLURM_JOB_NUM_NODES cpus=$(tres cpu) gpus=$(gres gpu) nvme=$(gres nvme) memory=$(tres mem)"
[ -z "${GPU_TYPE-}" ] || echo "$GPU_TYPE=$(gres "gpu:$GPU_TYPE")"
echo "cpus-per-node=$SLURM_JOB_CPUS_PER_NODE tasks=$SLURM_NTASKS tasks-per-node=$SLURM_TASKS_PER_NODE" \
  "cpus-per-task=$SLURM_CPUS_PER_TASK"

# srun's messages name jobs and hosts, so only its exit code is kept.
# shellcheck disable=SC2016
timeout --kill-after=2 20 srun sh -c 'echo "task $SLURM_PROCID node=$SLURM_NODEID sees=$CUDA_VISIBLE_DEVICES"' \
  2>/dev/null | sort --key=2,2n
echo "srun=${PIPESTATUS[0]}"
