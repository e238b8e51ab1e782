tutti_test(report_test tutti_report)
