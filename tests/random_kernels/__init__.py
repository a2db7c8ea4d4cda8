"""Valid random CUDA kernels, whose ports must give NVIDIA's words or an error. See compare.py."""
