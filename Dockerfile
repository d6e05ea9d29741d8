FROM python:3.11-slim

COPY . /src
RUN pip install --no-cache-dir --constraint /src/constraints.txt /src && rm -r /src

# A new volume takes its owner and mode from the folder that it covers. Numba caches its kernels in the home.
RUN useradd --create-home --uid 10001 sdp && install -d -o sdp -g sdp -m 700 /data /certs
USER 10001
WORKDIR /home/sdp

ENV PYTHONUNBUFFERED=1 SDP_DATA_DIR=/data
EXPOSE 8000
CMD ["sdp", "serve", "--host", "0.0.0.0"]
