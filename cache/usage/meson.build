cache_sources += files('job.c', 'jobs.c', 'rows.c', 'usage.c')
