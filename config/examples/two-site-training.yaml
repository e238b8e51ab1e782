# Two sites train one model: each takes local steps on its own data, and then they average. If the job is preempted,
# it goes on from its checkpoint on whichever of the clusters has room.
name: two-site-training
duration: 30m
preemptible: true
requeue: true
parts:
  - name: first
    cluster: [alpha, beta]
    nodes: 1
    inputs: [train.py]
    keep: [checkpoint.json]
    outputs: [model.json]
    serves: {average: 5001}
    command: python3 train.py --listen 5001
  - name: second
    cluster: [beta, alpha]
    nodes: 1
    inputs: [train.py]
    keep: [checkpoint.json]
    outputs: [model.json]
    command: python3 train.py --connect $TUTTI_SERVICE_FIRST_AVERAGE
