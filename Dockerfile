FROM python:3.11-slim AS build
RUN python -m venv /opt/monitor
COPY requirements.lock /source/
RUN /opt/monitor/bin/pip install --no-cache-dir -r /source/requirements.lock
COPY . /source
# The repository stays outside, so runs record the commit only if it is given here.
ARG SOURCE_COMMIT
RUN /opt/monitor/bin/pip install --no-cache-dir --no-deps /source

FROM python:3.11-slim
RUN useradd --uid 10001 --no-create-home monitor && install -d -o monitor -m 700 /data
COPY --from=build /opt/monitor /opt/monitor
# Compose runs it as the owner of the host's folder, who has no account or home in here.
ENV PATH=/opt/monitor/bin:$PATH \
    MONITOR_HOME=/data \
    NUMBA_CACHE_DIR=/data/.numba \
    HOME=/tmp \
    USER=monitor
USER 10001
WORKDIR /data
VOLUME /data
CMD ["monitor", "serve"]
