# For `ray job submit --working-dir .` from the repository's root. The nodes need posetune's
# dependencies. posetune itself travels with the job, and comes before any installed copy.
# Keep credentials out of this file: Ray shows a job's environment to everyone who can list jobs.
env_vars:
  PYTHONPATH: platform:trainables
  PYTHONUNBUFFERED: "1"
  # `ray job stop` would otherwise kill the driver after 3 s, before it has closed its MLflow runs.
  RAY_JOB_STOP_WAIT_TIME_S: "60"
