# Run `make package` first. This only unpacks its archive.
FROM debian:stable-slim
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates && rm -rf /var/lib/apt/lists/*
ADD build/tailrace-*-linux-*.tar.gz /opt/
RUN ln -s /opt/tailrace-*/bin/tailrace /usr/local/bin/tailrace
USER nobody
ENTRYPOINT ["tailrace"]
