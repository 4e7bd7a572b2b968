"""One ONNX file with everything inside. What prediction does in OpenCV is done here in torch."""
