tutti_test(differential_test tutti_test_sites TIMEOUT 3600)
tutti_embed(differential_test report.sh)
