"""What is made from a saved policy: an ONNX file, a video."""
