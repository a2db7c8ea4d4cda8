// Plays libtorch_cpu.so, as far as the names of the functions that an operator passes through.
#include <chrono>
#include <thread>

extern "C" void stand_in_launch(const char* name, unsigned blocks, unsigned microseconds, unsigned stream,
                                bool takes_pinned);

// NOLINTBEGIN(readability-identifier-naming): PyTorch chose these names.
namespace at::_ops {
struct add_Tensor {
  static void call(int blocks);
};
void add_Tensor::call(int blocks) { stand_in_launch("add_kernel", blocks, 3000, 0, false); }
}  // namespace at::_ops

namespace torch::autograd::generated {
struct MmBackward0 {
  static void apply(int blocks);
};
void MmBackward0::apply(int blocks) { stand_in_launch("gradient_kernel", blocks, 3000, 0, false); }
}  // namespace torch::autograd::generated
// NOLINTEND(readability-identifier-naming)

extern "C" void add() { at::_ops::add_Tensor::call(1024); }

// Autograd's thread has no Python.
extern "C" void backward() {
  std::thread([] {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    torch::autograd::generated::MmBackward0::apply(1024);
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }).join();
}
