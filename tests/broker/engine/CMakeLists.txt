tutti_test(engine_test tutti_testbed)
