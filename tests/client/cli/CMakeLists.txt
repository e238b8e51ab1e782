tutti_test(cli_test tutti_cli)
