# Serves a model from the light install. No image has been built from this file yet. In a clone:
#
#   docker build -f examples/Dockerfile -t seqvat-server .
#   docker run --rm -p 8000:8000 -e SEQVAT_TOKEN -v "$PWD/out/model.tar.gz:/model.tar.gz:ro" seqvat-server
#
# For a transformer, or any other model that NumPy does not run, build with --build-arg EXTRAS=serve,onnx.
FROM python:3.11-slim

ARG EXTRAS=serve
COPY constraints.txt /source/
COPY packaging/lite /source/packaging/lite
COPY seqvat /source/seqvat
RUN pip install --no-cache-dir --constraint /source/constraints.txt "/source/packaging/lite[$EXTRAS]"

USER nobody
EXPOSE 8000
CMD ["seqvat", "serve", "/model.tar.gz", "--host", "0.0.0.0"]
