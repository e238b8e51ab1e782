# An MPI program on each of two Slurm clusters. It saves its state when it is preempted. See primes.cpp.
name: primes
duration: 10m
priority: 1
preemptible: true
requeue: true
parts:
  - name: low
    cluster: east
    nodes: 2
    command: srun --mpi=pmi2 ./primes 0 3000000
  - name: high
    cluster: west
    nodes: 2
    command: srun --mpi=pmi2 ./primes 3000000 6000000
