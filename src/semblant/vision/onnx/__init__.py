"""Write and run ONNX graphs."""
