// Runs the kernels of pairs.h that its arguments name, and holds their results against the host's. With
// --time, it times larger problems. Each line of output is a name, "right" or "wrong", and then any time in
// microseconds.
#include <cuda_runtime.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <functional>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "pairs.h"

namespace {

std::set<std::string> arguments;
bool is_timed = false;
bool all_right = true;
std::mt19937 generator(1);

template <class T>
struct Array {
  template <class Make>
  Array(size_t size, Make make) : host(size) {
    for (T& each : host) each = make();
    cudaMalloc(&device, size * sizeof(T));
    cudaMemcpy(device, host.data(), size * sizeof(T), cudaMemcpyHostToDevice);
  }
  explicit Array(size_t size) : Array(size, [] { return T{}; }) {}
  Array(const Array&) = delete;
  ~Array() { cudaFree(device); }
  double operator[](size_t i) const { return static_cast<double>(host[i]); }

  std::vector<T> host;
  T* device = nullptr;
};

float any_real() { return static_cast<int>(generator() % 513) / 256.0f - 1; }
uint32_t any_word() { return generator(); }

// `expected` gives an element of `out`. Large results are sampled.
template <class T>
void run(const char* name, const std::function<void()>& launch, Array<T>& out, double tolerance,
         const std::function<double(size_t)>& expected) {
  if (arguments.count(name) == 0) return;
  // Another kernel may have left the right results there.
  cudaMemcpy(out.device, out.host.data(), out.host.size() * sizeof(T), cudaMemcpyHostToDevice);
  launch();
  bool right = cudaMemcpy(out.host.data(), out.device, out.host.size() * sizeof(T), cudaMemcpyDeviceToHost) ==
               cudaSuccess;
  for (size_t i = 0; right && i < out.host.size(); i += out.host.size() / 65536 * 2 + 1)
    right = std::abs(out[i] - expected(i)) <= tolerance;
  std::fill(out.host.begin(), out.host.end(), T{});
  all_right &= right;
  std::printf("%s %s", name, right ? "right" : "wrong");
  if (is_timed) {
    constexpr int rounds = 50;
    cudaEvent_t start, end;
    cudaEventCreate(&start);
    cudaEventCreate(&end);
    cudaEventRecord(start);
    for (int i = 0; i < rounds; ++i) launch();
    cudaEventRecord(end);
    cudaEventSynchronize(end);
    float milliseconds = 0;
    cudaEventElapsedTime(&milliseconds, start, end);
    std::printf(" %.1f", 1000 * milliseconds / rounds);
  }
  std::printf("\n");
}

// Of each 64 weights, a quarter of the lanes holds two words, in the order in which mma wants them.
int weight_of(const uint32_t* row, int k) {
  const int step = k % 64 / 16, quarter = k % 8 / 2, nibble = step % 2 * 2 + k / 8 % 2 + k % 2 * 4;
  return static_cast<int>(row[k / 64 * 8 + 2 * quarter + step / 2] >> 4 * nibble & 15) - 8;
}

void run_gemms() {
  const int m = is_timed ? 4096 : 128, n = m, k = is_timed ? 4096 : 1024;
  const auto product = [&](auto left, auto right) {
    return [=](size_t at) {
      double sum = 0;
      for (int i = 0; i < k; ++i) sum += left(at / n, i) * right(at % n, i);
      return sum;
    };
  };
  const auto rows_of = [&](const auto& array) {
    return [&](size_t row, int i) { return array[row * k + i]; };
  };
  Array<half> a(m * k, any_real), b(n * k, any_real);
  for (const auto& [name, gemm] :
       {std::make_pair("gemm_wmma", gemm_wmma), std::make_pair("gemm_wmma_direct", gemm_wmma_direct),
        std::make_pair("gemm_ptx", gemm_ptx), std::make_pair("gemm_turing", gemm_turing)}) {
    Array<float> c(m * n);
    run(
        name, [&, gemm = gemm] { gemm(a.device, b.device, c.device, m, n, k); }, c, 1e-3,
        product(rows_of(a), rows_of(b)));
  }
  const auto columns_of = [&](const auto& array) {
    return [&](size_t column, int i) { return array[i * n + column]; };
  };
  for (const auto& [name, gemm] :
       {std::make_pair("gemm_one_warp", gemm_one_warp), std::make_pair("gemm_swizzled", gemm_swizzled),
        std::make_pair("gemm_staged_out", gemm_staged_out)}) {
    Array<float> c(m * n);
    run(
        name, [&, gemm = gemm] { gemm(a.device, b.device, c.device, m, n, k); }, c, 1e-3,
        product(rows_of(a), columns_of(b)));
  }
  Array<float> a32(m * k, any_real), b32(n * k, any_real), added(m * n, [] { return 3.0f; });
  run(
      "gemm_tf32", [&] { gemm_tf32(a32.device, b32.device, added.device, 0.5f, 0.25f, m, n, k); }, added,
      1e-3, [&](size_t at) { return product(rows_of(a32), columns_of(b32))(at) / 2 + 0.75; });
  Array<int8_t> a8(m * k, any_word), b8(n * k, any_word);
  Array<int> c32(m * n);
  run(
      "gemm_int8", [&] { gemm_int8(a8.device, b8.device, c32.device, m, n, k); }, c32, 0,
      product(rows_of(a8), rows_of(b8)));
  Array<uint32_t> b4(n * k / 8, any_word);
  Array<half> scales(n, any_real);
  Array<float> c(m * n);
  run(
      "gemm_int4", [&] { gemm_int4(a.device, b4.device, scales.device, c.device, m, n, k); }, c, 1e-2,
      product(rows_of(a),
              [&](size_t row, int i) { return weight_of(&b4.host[row * k / 8], i) * scales[row]; }));
}

void run_attention(bool is_causal) {
  const int queries = is_timed ? 16384 : is_causal ? 512 : 128, keys = is_causal ? queries : 1024;
  Array<half> q(queries * 64, [] { return 8 * any_real(); }), k(keys * 64, any_real), v(keys * 64, any_real),
      out(queries * 64);
  const auto launch = [&] {
    if (is_causal) return attention_causal(q.device, k.device, v.device, out.device, queries);
    attention(q.device, k.device, v.device, out.device, queries, keys);
  };
  std::vector<double> weights(keys);
  size_t weighed = -1;
  run(is_causal ? "attention_causal" : "attention", launch, out, 2e-3, [&](size_t at) {
    const int seen = is_causal ? at / 64 + 1 : keys;
    for (int j = 0; weighed != at / 64 && j < seen; ++j) {
      double score = 0;
      for (int i = 0; i < 64; ++i) score += q[at / 64 * 64 + i] * k[j * 64 + i];
      weights[j] = std::exp(score / 8);
    }
    weighed = at / 64;
    double sum = 0, total = 0;
    for (int j = 0; j < seen; ++j) {
      sum += weights[j] * v[is_causal ? j * 64 + at % 64 : at % 64 * keys + j];
      total += weights[j];
    }
    return sum / total;
  });
}

void run_rows() {
  const int rows = is_timed ? 65536 : 16, count = rows * 1024;
  const auto over_row = [](size_t at, auto term) {
    double sum = 0;
    for (size_t i = at / 1024 * 1024; i < at / 1024 * 1024 + 1024; ++i) sum += term(i);
    return sum;
  };
  Array<float> in(count, any_real), weight(1024, any_real), out(count);
  const auto share = [&](size_t at) {
    return 1 / over_row(at, [&](size_t i) { return std::exp(in[i] - in[at]); });
  };
  run("softmax", [&] { softmax(in.device, out.device, rows); }, out, 1e-7, share);
  run("softmax_online", [&] { softmax_online(in.device, out.device, rows); }, out, 1e-7, share);
  run(
      "layer_norm", [&] { layer_norm(in.device, weight.device, out.device, rows); }, out, 1e-5,
      [&](size_t at) {
        const double mean = over_row(at, [&](size_t i) { return in[i]; }) / 1024;
        const double variance =
            over_row(at, [&](size_t i) { return (in[i] - mean) * (in[i] - mean); }) / 1024;
        return (in[at] - mean) / std::sqrt(variance + 1e-5) * weight[at % 1024];
      });
  run(
      "rms_norm", [&] { rms_norm(in.device, weight.device, out.device, rows); }, out, 1e-5,
      [&](size_t at) {
        const double squares = over_row(at, [&](size_t i) { return in[i] * in[i]; });
        return in[at] / std::sqrt(squares / 1024 + 1e-5) * weight[at % 1024];
      });
  run(
      "running_sum", [&] { running_sum(in.device, out.device, rows); }, out, 0,
      [&](size_t at) { return over_row(at, [&](size_t i) { return i <= at ? in[i] : 0; }); });
  Array<float> products(rows);
  run(
      "gemv", [&] { gemv(in.device, weight.device, products.device, rows); }, products, 1e-4,
      [&](size_t row) { return over_row(row * 1024, [&](size_t i) { return in[i] * weight[i % 1024]; }); });
  Array<int> places(rows);
  run(
      "argmax", [&] { argmax(in.device, places.device, rows); }, places, 0,
      [&](size_t row) {
        const float* first = &in.host[row * 1024];
        return std::max_element(first, first + 1024) - first;
      });
  run(
      "transpose", [&] { transpose(in.device, out.device, count / 256, 256); }, out, 0,
      [&](size_t at) { return in[at % (count / 256) * 256 + at / (count / 256)]; });

  Array<int> numbers(count, [] { return generator() % 1000; }), sums(count);
  const auto so_far = [&](size_t at) {
    return over_row(at, [&](size_t i) { return i <= at ? numbers[i] : 0; });
  };
  run("scan", [&] { scan(numbers.device, sums.device, rows); }, sums, 0, so_far);
  run("scan_two_levels", [&] { scan_two_levels(numbers.device, sums.device, rows); }, sums, 0, so_far);

  Array<uint32_t> words(count, any_word), bins(256);
  std::vector<unsigned> counts(256);
  for (int i = 0; i < 4 * count; ++i) ++counts[words.host[i / 4] >> i % 4 * 8 & 255];
  run(
      "histogram", [&] { histogram(words.device, bins.device, count); }, bins, 0,
      [&](size_t at) { return counts[at]; });

  Array<half> weights(6 * count);
  const auto launch = [&] {
    dequantise((uint2*)words.device, (uint4*)weights.device, (uint2*)(weights.device + 4 * count), 0.5f,
               count / 2);
  };
  run("dequantise", launch, weights, 0, [&](size_t at) {
    if (at < 4U * count) return (words.host[at / 8 * 2] >> (at % 8 / 2 * 4 + at % 2 * 16) & 15) / 2.0 - 4;
    return (words.host[(at - 4 * count) / 4 * 2 + 1] >> at % 4 * 8 & 255) / 2.0 - 64;
  });
}

}  // namespace

int main(int argc, char** argv) {
  arguments.insert(argv + 1, argv + argc);
  is_timed = arguments.count("--time") > 0;
  run_gemms();
  run_attention(false);
  run_attention(true);
  run_rows();
  return all_right ? 0 : 1;
}
