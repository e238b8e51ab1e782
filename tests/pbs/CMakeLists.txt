tutti_test(pbs_test tutti_pbs tutti_site_fixture TIMEOUT 900)
