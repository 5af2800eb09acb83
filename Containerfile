# Runs `askance up` on the folder mounted at /site. See docs/service.md.
FROM python:3.11-slim

# PyPI's torch for Linux brings several GB of CUDA. Name PyTorch's CPU index here to avoid that.
ARG TORCH_INDEX_URL=
COPY constraints.txt /src/
RUN pip install --no-cache-dir --constraint /src/constraints.txt \
    ${TORCH_INDEX_URL:+--index-url "$TORCH_INDEX_URL"} torch

COPY pyproject.toml README.md /src/
COPY configs /src/configs
COPY edge_runtime /src/edge_runtime
COPY export /src/export
COPY trainer /src/trainer
RUN pip install --no-cache-dir --constraint /src/constraints.txt "/src[cpu,train]"

# The container may run under any user id, which then has no name and no home.
ENV HOME=/tmp USER=askance
USER 1000:1000
WORKDIR /site
ENTRYPOINT ["askance"]
CMD ["up", "site.yaml"]
