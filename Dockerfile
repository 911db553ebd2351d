# Any image with Python 3.11 or later, venv and a shell will do.
ARG BASE=python:3.13-slim

FROM ${BASE} AS build
# With the system's packages visible, pip can add plugins beside the environment, and without being root.
RUN python3 -m venv --system-site-packages /opt/shoal
WORKDIR /source
COPY pyproject.toml README.md ./
COPY plugins/shoal_metrics plugins/shoal_metrics
COPY worker worker
RUN /opt/shoal/bin/pip install --no-cache-dir --ignore-installed '.[aws,registry]'
COPY deploy/image/ /opt/shoal/image/
RUN . /opt/shoal/image/kernel-target.sh \
    && NUMBA_CACHE_DIR=/opt/shoal/kernels /opt/shoal/bin/python -m shoal.pipeline.warmup \
    && chmod -R a+rX /opt/shoal/kernels && chmod -R a+rx /opt/shoal/image

FROM ${BASE}
LABEL org.opencontainers.image.title="Shoal" \
      org.opencontainers.image.description="A worker that learns from a Kafka stream while it serves it"
RUN useradd --uid 10001 --user-group --create-home --home-dir /opt/plugins shoal && chmod 755 /opt/plugins
COPY --from=build /opt/shoal /opt/shoal
ENV PATH=/opt/shoal/image:/opt/shoal/bin:$PATH \
    PYTHONUSERBASE=/opt/plugins \
    PIP_USER=1 \
    PIP_NO_CACHE_DIR=1 \
    OPENBLAS_NUM_THREADS=1 \
    NUMBA_CACHE_DIR=/tmp/kernels
# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
VOLUME /tmp
EXPOSE 9464
ENTRYPOINT ["/opt/shoal/image/shoal"]
CMD ["run"]
