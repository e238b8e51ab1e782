tutti_test(jobs_test tutti_jobs)
