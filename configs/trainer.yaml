# The trainer service: askance serve trainer.yaml
broker:
  url: mqtt://127.0.0.1:1883
  # username: trainer
  # password_file: trainer.password

# The signing key, the alerts, the jobs and every device's models. Back it up.
state_dir: ./fleet

# Training processes on this machine. With several GPUs, each takes its own.
workers: 1
# Or train on a Dask cluster whose workers have askance[train] installed.
# dask_scheduler: tcp://127.0.0.1:8786

# An attempt that takes longer is ended. A job gets three attempts.
job_timeout: 30m

# Who is told of alerts: any Apprise URL. Try them with `askance notify-test trainer.yaml`.
# notify:
#   - {url_file: phone.url, quiet_hours: 22:00-07:00}
#   - {url: "json://127.0.0.1:9000/", severity: critical, groups: [shops]}
