// For `threads --print`: each thread holds values that follow from its place in the grid.
struct Pair {
  int block;
  int thread;
};

extern "C" __global__ void values(float* out) {
  const int thread = threadIdx.y * blockDim.x + threadIdx.x;
  const int value = 1000 * blockIdx.x + thread;
  const Pair pair = {static_cast<int>(blockIdx.x), thread};
  float half = value / 2.0f;
  if (thread % 2 == 1) {
    half = -half;  // odd threads
  }
  int sum = 0;
  for (int step = 0; step < 5; ++step) {
    sum += value;  // in the loop
  }
  out[blockIdx.x * 48 + thread] = half + pair.block + pair.thread + value + sum;  // all threads
}

int main() {
  float* out = nullptr;
  cudaMalloc(&out, 4 * 48 * sizeof(float));
  values<<<4, dim3(16, 3)>>>(out);
  return cudaDeviceSynchronize();
}
