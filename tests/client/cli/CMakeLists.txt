tutti_test(cli_test tutti_cli tutti_process)
