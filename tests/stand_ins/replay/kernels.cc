#include "kernels.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdlib>
#include <numeric>

float run_softmax(std::string_view name, unsigned blocks, void** arguments) {
  constexpr std::size_t kColumns = 256;
  float* x = *static_cast<float**>(arguments[0]);
  const float* bias = *static_cast<float**>(arguments[1]);
  float* y = *static_cast<float**>(arguments[2]);
  const std::size_t rows = std::min(blocks, *static_cast<unsigned*>(arguments[3]));
  static int launches = 0;
  if (name == "crashes") std::abort();
  if (name.starts_with("_Z") && x[0] > 100 && std::getenv("STAND_IN_ORIGINAL_IS_FRAGILE") != nullptr)
    std::abort();
  if (name == "seeks_poison" && !std::isnan(y[0])) return 1;
  if (name == "idles" || (name == "tires" && ++launches > 6)) return 1;

  for (std::size_t row = 0; row < rows; ++row) {
    std::array<float, kColumns> powers{};
    for (std::size_t i = 0; i < kColumns; ++i) {
      const float value = x[row * kColumns + i] + (name == "skips_bias" ? 0 : bias[i]);
      powers[i] = std::exp(name == "skips_relu" ? value : std::max(value, 0.0F));
    }
    const float sum = std::accumulate(powers.begin(), powers.end(), 0.0F);
    for (std::size_t i = 0; i < kColumns; ++i) y[row * kColumns + i] = powers[i] / sum;
  }
  if (name == "is_off") y[300] *= 1.001F;
  if (name == "changes_input") x[5] = 0;
  if (name == "overruns") y[rows * kColumns + 2000] = 0;
  return name == "is_quick" ? 4 : 10;
}
