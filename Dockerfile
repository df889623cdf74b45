# Serves the model that is mounted at /model.onnx. See docs/shipping.md.
FROM python:3.11-slim
WORKDIR /source
COPY requirements-serve.txt constraints.txt ./
RUN pip install --no-cache-dir --no-compile -r requirements-serve.txt -c constraints.txt
COPY pyproject.toml README.md LICENSE ./
COPY dsml dsml
COPY pipeline pipeline
RUN pip install --no-cache-dir --no-deps .
USER nobody
EXPOSE 8000
CMD ["dsml", "serve", "/model.onnx", "--host", "0.0.0.0"]
