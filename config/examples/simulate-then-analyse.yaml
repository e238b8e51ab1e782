# The analysis books its nodes for the last half hour only. The monitor stops when the others have ended.
name: forecast
duration: 2h
deadline: +12h
parts:
  - {name: simulation, cluster: alpha, nodes: 3, duration: 90m, command: srun ./simulate}
  - {name: monitor, cluster: alpha, cores: 1, auxiliary: true, command: ./monitor}
  - {name: analysis, cluster: beta, nodes: 1, offset: 90m, command: ./analyse}
