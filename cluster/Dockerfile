# From the top of the checkout: docker build -f cluster/Dockerfile -t mcflow .
# Use the Python version and the checkout that the driver has.
ARG PYTHON=3.11
FROM python:${PYTHON}-slim

COPY pyproject.toml README.md LICENSE /source/
COPY mcflow /source/mcflow
COPY cluster/gateway-commands.sh /source/cluster/
RUN pip install --no-cache-dir "/source[gateway,s3]"
RUN sh /source/cluster/gateway-commands.sh /usr/local/bin
RUN useradd --create-home --uid 1000 mcflow

USER 1000
WORKDIR /home/mcflow
ENV OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
CMD ["mcflow", "--help"]
