# From the checkout's root: docker build -f launch/Dockerfile --build-arg ACCELERATOR=tpu -t xljax:tpu .
# constraints.txt is tested on this Python. The wheels bring libtpu and CUDA.
FROM python:3.11-slim

ARG ACCELERATOR=tpu
COPY . /opt/xljax
RUN case "$ACCELERATOR" in \
      tpu) extras=tpu,gcs ;; \
      cuda) extras=cuda,gcs,k8s ;; \
      cpu) extras=gcs ;; \
      *) echo "ACCELERATOR must be tpu, cuda or cpu." >&2; exit 2 ;; \
    esac \
    && pip install --no-cache-dir --constraint /opt/xljax/constraints.txt "/opt/xljax[$extras]"

ENV PYTHONUNBUFFERED=1 XLJAX_CACHE=/cache
WORKDIR /workspace
# No shell in between, so SIGTERM reaches xljax.
ENTRYPOINT ["xljax"]
