# Airflow's image with triggerer added. Build it from the project's root:
#   docker build -f deploy/airflow/Dockerfile --build-arg AIRFLOW_IMAGE=apache/airflow:3.3.2 -t my-airflow .
ARG AIRFLOW_IMAGE=apache/airflow:3.3.2
FROM ${AIRFLOW_IMAGE}

COPY --chown=airflow:0 pyproject.toml LICENSE /tmp/source/
COPY --chown=airflow:0 triggerer /tmp/source/triggerer
COPY --chown=airflow:0 triggers /tmp/source/triggers
COPY --chown=airflow:0 deploy/airflow /tmp/source/deploy/airflow

# What is installed is the constraint, so the build fails rather than change a version that Airflow has.
RUN pip list --format freeze > /tmp/installed.txt \
    && pip install --no-cache-dir --constraint /tmp/installed.txt /tmp/source/deploy/airflow \
    && rm -r /tmp/source /tmp/installed.txt
