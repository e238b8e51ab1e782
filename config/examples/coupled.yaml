# Two programs on two clusters that exchange data while they run. See heat.cpp.
name: heat
duration: 5m
parts:
  - {name: hot, cluster: alpha, nodes: 1, command: [heat]}
  - {name: cold, cluster: beta, nodes: 1, command: [heat]}
