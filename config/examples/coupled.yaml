# Two programs on two clusters that exchange data while they run. Tutti carries heat.cpp and rod.txt to both, connects
# them, and brings each one's result back for `tutti fetch`.
name: heat
duration: 5m
parts:
  - name: hot
    cluster: alpha
    nodes: 1
    inputs: [heat.cpp, rod.txt]
    outputs: [temperature.txt]
    serves: {joint: 5000}
    command: c++ -std=c++17 -o heat heat.cpp && ./heat hot 5000
  - name: cold
    cluster: beta
    nodes: 1
    inputs: [heat.cpp, rod.txt]
    outputs: [temperature.txt]
    command: c++ -std=c++17 -o heat heat.cpp && ./heat cold $TUTTI_SERVICE_HOT_JOINT
