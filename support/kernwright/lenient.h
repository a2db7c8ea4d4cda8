// What nvcc only warns of, clang refuses. Mend the warnings that these give, and this can go.
#pragma once

#if defined(__clang__) && !defined(__NVCC__)
#pragma clang diagnostic warning "-Wc++11-narrowing"
#pragma clang diagnostic warning "-Wregister"
#endif
