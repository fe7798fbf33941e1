# Untested: this image has never been built. See docs/deployment.md.
FROM python:3.11-slim AS build
COPY . /source
RUN python -m venv /opt/amvl && /opt/amvl/bin/pip install --no-cache-dir "/source[server,postgres,fast,openai]"

FROM python:3.11-slim
RUN useradd --uid 10001 --create-home amvl && install -d -o amvl -g amvl /models /data
COPY --from=build /opt/amvl /opt/amvl
ENV PATH=/opt/amvl/bin:$PATH HF_HOME=/models AMVL_STORE=/data/memory.db
USER 10001
VOLUME ["/models", "/data"]
EXPOSE 8750
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8750); c.request('GET', '/health'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["amvl"]
CMD ["serve", "--host", "0.0.0.0"]
