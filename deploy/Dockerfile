# Build from the repository's root: docker build -f deploy/Dockerfile .
ARG BASE=python:3.12-slim
FROM ${BASE}

ENV UV_PROJECT_ENVIRONMENT=/opt/coloc UV_NO_CACHE=1
RUN python -m venv /opt/uv && /opt/uv/bin/pip install --no-cache-dir uv
WORKDIR /src

# The dependencies first, so that a change to the code does not install them again.
COPY pyproject.toml uv.lock ./
RUN /opt/uv/bin/uv sync --locked --no-dev --extra s3 --extra dashboard --no-install-project
COPY README.md ./
COPY coloc_dist coloc_dist
RUN /opt/uv/bin/uv sync --locked --no-dev --extra s3 --extra dashboard --no-editable

# Any user id may run the image, so that results belong to the host's user.
RUN install -d -m 1777 /weights
ENV PATH=/opt/coloc/bin:$PATH HOME=/tmp USER=coloc HF_HOME=/weights \
    OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
USER 1000
WORKDIR /tmp
CMD ["coloc", "--help"]
