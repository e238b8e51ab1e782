# A profile for Snakemake 7 that runs each step as a Tutti job. The package tutti installs these commands.
cluster: tutti-snakemake-submit
cluster-status: tutti-snakemake-status
cluster-cancel: tutti-snakemake-cancel
jobs: 100
# A step that names no memory gets what its site gives by default.
default-resources: [mem_mb=0]
latency-wait: 30
