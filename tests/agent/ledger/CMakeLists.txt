tutti_test(ledger_test tutti_ledger)
