tutti_test(production_test tutti_test_sites TIMEOUT 900)
