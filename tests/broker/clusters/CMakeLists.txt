# The library calls Journal, which is in tutti_jobs.
tutti_test(clusters_test tutti_clusters tutti_jobs)
