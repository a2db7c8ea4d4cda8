// The agent's view of the driver as the program calls it: which launches to measure, and when it
// is safe to.
#pragma once

namespace kw::agent {

// Takes CUPTI's one place for a subscriber. Throws if another tool has it.
void subscribe();

// Gives the place and the counters back, in a program that runs on.
void unsubscribe();

// Called regularly. Chooses the next kernels, and sees that a quiet program does not keep the counters.
void on_tick();

// What start_tracing, stop_tracing, cudaProfilerStart and cudaProfilerStop do under
// --between-hooks.
void enter_traced_stretch();
void leave_traced_stretch();

}  // namespace kw::agent
