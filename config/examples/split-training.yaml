# Six nodes, from one cluster if that starts as early, and otherwise from two.
name: training
duration: 4h
max-duration: 12h
signal: USR1@10m  # time to save a checkpoint
preemptible: true
requeue: true
parts:
  - name: train
    nodes: 6
    gpus-per-node: 4
    split: {max-clusters: 2, min-nodes: 2}
    launch: per-node
    command: >-
      exec torchrun --nnodes "$TUTTI_TOTAL_NODES" --node-rank "$TUTTI_NODE_RANK" --nproc-per-node 4
      --master-addr "$TUTTI_ADDR_TRAIN" --master-port "$TUTTI_PORT" train.py
    per-cluster:
      beta: {account: vision, workdir: /projects/vision}
