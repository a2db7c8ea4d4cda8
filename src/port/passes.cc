#include "port/passes.h"

namespace kw::port {

void run_rewriting_passes([[maybe_unused]] FileRewrite& file) {
  // rewrite_cuda(file);

  // lower_inline_ptx(file);
}

void run_closing_passes([[maybe_unused]] FileRewrite& file) {
  // drop_dead_remarks(file);
}

}  // namespace kw::port
