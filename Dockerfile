# Python 3.11 is the one that constraints.txt is tested on.
FROM python:3.11-slim AS build
# With commas between them: dataform-api, gs, s3.
ARG EXTRAS=""
WORKDIR /src
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY governance governance
COPY transformers transformers
RUN python -m venv --without-pip /opt/governance \
    && python -m pip --python /opt/governance/bin/python install --no-cache-dir \
        --constraint constraints.txt ".${EXTRAS:+[$EXTRAS]}"

# No Node.js: a dfe-analytics config runs in an embedded engine, and a Dataform graph is compiled beforehand.
FROM python:3.11-slim
COPY --from=build /opt/governance /opt/governance
ENV PATH="/opt/governance/bin:$PATH"
WORKDIR /pipeline
# nobody, by number, so that Kubernetes can tell that it is not root.
USER 65534:65534
ENTRYPOINT ["governance"]
CMD ["--help"]
