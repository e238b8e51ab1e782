tutti_library(tutti_test_simulation PUBLIC tutti_testbed)

add_executable(simulate main.cpp)
set_target_properties(simulate PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
target_link_libraries(simulate PRIVATE tutti_test_simulation)

add_test(NAME Simulation.KeepsThePromise COMMAND simulate 1 400)
add_test(NAME Simulation.CatchesEverySabotage COMMAND simulate --sabotage)
set_tests_properties(Simulation.KeepsThePromise Simulation.CatchesEverySabotage PROPERTIES LABELS simulate)

# These seeds lead to states that one in many thousands reaches.
foreach(seed 6823 7645 20579 29836 40309 58872 97685)
  add_test(NAME Simulation.Seed${seed} COMMAND simulate ${seed} ${seed})
  set_tests_properties(Simulation.Seed${seed} PROPERTIES LABELS simulate)
endforeach()
