# Values for Airflow's official chart. Add them to your own:
#   helm upgrade airflow apache-airflow/airflow -f your-values.yaml -f deploy/airflow/values.yaml
# To roll back, upgrade again without this file.

images:
  airflow:
    # The image that you built from the Dockerfile beside this file.
    repository: my-airflow
    tag: latest

triggerer:
  # The chart's liveness probe, `airflow jobs check`, works as it is. --host lets Prometheus and `why` reach port 8790.
  args: ["bash", "-c", "exec triggerer airflow serve --host 0.0.0.0"]
  # The second takes over within two seconds.
  replicas: 2
