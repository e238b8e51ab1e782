tutti_test(match_test tutti_match)
