"""Port, inspect, profile and debug GPU and NPU kernels."""
