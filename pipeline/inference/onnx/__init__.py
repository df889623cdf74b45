"""A model as one ONNX file: building the graph, checking it, and running it."""
