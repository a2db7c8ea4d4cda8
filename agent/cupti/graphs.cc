#include "cupti/graphs.h"

#include <algorithm>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "core/hazards.h"
#include "core/launch.h"
#include "core/recorder.h"
#include "core/saved_memory.h"
#include "core/selection.h"
#include "core/settings.h"
#include "cupti/replay.h"

namespace kw::agent::graphs {
namespace {

namespace notice = kwrun::notice;

struct Node {
  CUgraphNode handle;
  CUgraphNodeType type;
};

// Appends the nodes in an order in which they can run one by one, with child graphs opened up.
void flatten(CUgraph graph, std::vector<Node>& order) {
  std::size_t count = 0;
  driver().cuGraphGetNodes(graph, nullptr, &count);
  std::vector<CUgraphNode> ready(count);
  if (count != 0) driver().cuGraphGetNodes(graph, ready.data(), &count);

  driver().cuGraphGetEdges_v2(graph, nullptr, nullptr, nullptr, &count);
  std::vector<CUgraphNode> from(count);
  std::vector<CUgraphNode> to(count);
  std::vector<CUgraphEdgeData> kinds(count);
  if (count != 0) driver().cuGraphGetEdges_v2(graph, from.data(), to.data(), kinds.data(), &count);
  std::map<CUgraphNode, std::vector<CUgraphNode>> followers;
  std::map<CUgraphNode, std::size_t> waits_for;
  for (std::size_t edge = 0; edge < count; ++edge) {
    followers[from[edge]].push_back(to[edge]);
    ++waits_for[to[edge]];
  }
  std::erase_if(ready, [&](CUgraphNode node) { return waits_for.contains(node); });

  while (!ready.empty()) {
    Node node{ready.back(), {}};
    ready.pop_back();
    driver().cuGraphNodeGetType(node.handle, &node.type);
    if (node.type == CU_GRAPH_NODE_TYPE_GRAPH) {
      CUgraph child = nullptr;
      driver().cuGraphChildGraphNodeGetGraph(node.handle, &child);
      flatten(child, order);
    } else {
      order.push_back(node);
    }
    for (CUgraphNode follower : followers[node.handle]) {
      if (--waits_for[follower] == 0) ready.push_back(follower);
    }
  }
}

std::vector<Node> nodes_of(CUgraph graph) {
  std::vector<Node> order;
  flatten(graph, order);
  return order;
}

// The others call the host, allocate, branch or signal another device: restoring memory would not
// undo them.
bool can_be_undone(const Node& node, CUcontext context) {
  switch (node.type) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
      return !kwrun::is_communication_kernel(LaunchCall(node.handle, context).name);
    case CU_GRAPH_NODE_TYPE_MEMCPY:
    case CU_GRAPH_NODE_TYPE_MEMSET:
    case CU_GRAPH_NODE_TYPE_EMPTY:
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
      return true;
    default:
      return false;
  }
}

// Branches run side by side, so their kernels may wait for each other.
bool has_branches(CUgraph graph) {
  std::size_t roots = 0;
  std::size_t edges = 0;
  driver().cuGraphGetRootNodes(graph, nullptr, &roots);
  driver().cuGraphGetEdges_v2(graph, nullptr, nullptr, nullptr, &edges);
  std::vector<CUgraphNode> from(edges);
  std::vector<CUgraphNode> to(edges);
  std::vector<CUgraphEdgeData> kinds(edges);
  if (edges != 0) driver().cuGraphGetEdges_v2(graph, from.data(), to.data(), kinds.data(), &edges);
  std::ranges::sort(from);
  return roots > 1 || std::ranges::adjacent_find(from) != from.end();
}

void run_memset(CUgraphNode node) {
  CUDA_MEMSET_NODE_PARAMS set{};
  driver().cuGraphMemsetNodeGetParams(node, &set);
  for (std::size_t row = 0; row < set.height; ++row) {
    const CUdeviceptr start = set.dst + row * set.pitch;
    if (set.elementSize == 1) driver().cuMemsetD8(start, static_cast<unsigned char>(set.value), set.width);
    if (set.elementSize == 2) driver().cuMemsetD16(start, static_cast<unsigned short>(set.value), set.width);
    if (set.elementSize == 4) driver().cuMemsetD32(start, set.value, set.width);
  }
}

// Copies to the host are left out: ordinary host memory is not put back.
void run_copy(CUgraphNode node) {
  CUDA_MEMCPY3D copy{};  // NOLINT(bugprone-invalid-enum-default-initialization): the driver fills it
  driver().cuGraphMemcpyNodeGetParams(node, &copy);
  CUmemorytype destination = copy.dstMemoryType;
  if (destination == CU_MEMORYTYPE_UNIFIED &&
      !driver().cuPointerGetAttribute.attempt(&destination, CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                              copy.dstDevice)) {
    return;
  }
  if (destination != CU_MEMORYTYPE_HOST) driver().cuMemcpy3D(&copy);
}

void run_kernel(const LaunchCall& launch) {
  if (!can_measure() || selection().method_for(launch) != Method::replay) return launch.repeat();
  driver().cuCtxSynchronize();
  Measurement replay(launch, Method::replay);
  try {
    launch.repeat();
  } catch (const Failure&) {
    replay.finish(false);
    throw;
  }
  replay.finish(true);
}

// The program may destroy its graph as soon as it has an executable, so we keep our own.
struct Copy {
  explicit Copy(CUgraph original) { driver().cuGraphClone(&graph, original); }
  Copy(const Copy&) = delete;
  Copy& operator=(const Copy&) = delete;
  ~Copy() { driver().cuGraphDestroy.attempt(graph); }

  CUgraph graph = nullptr;
  std::vector<KernelKey> kernels;
  std::uint64_t launches_to_skip = settings().skip;
  int rehearsals_left = 4;
};

struct Pending {
  std::mutex mutex;
  std::map<CUgraphExec, std::unique_ptr<Copy>> copies;
};

Pending& pending() {
  static auto* const instance = new Pending;
  return *instance;
}

std::unique_ptr<Copy> take(CUgraphExec executable) {
  const std::lock_guard lock(pending().mutex);
  auto entry = pending().copies.extract(executable);
  return entry ? std::move(entry.mapped()) : nullptr;
}

}  // namespace

void remember(CUgraphExec executable, CUgraph graph, CUcontext context) {
  guarded(notice::kGraphNotMeasured, [&] {
    const std::vector<Node> nodes = nodes_of(graph);
    if (!std::ranges::all_of(nodes, [&](const Node& node) { return can_be_undone(node, context); })) {
      throw Failure("a graph communicates, allocates, has conditions or calls the host");
    }
    const bool side_by_side = has_branches(graph);
    std::vector<KernelKey> kernels;
    for (const Node& node : nodes) {
      if (node.type != CU_GRAPH_NODE_TYPE_KERNEL) continue;
      const LaunchCall launch(node.handle, context);
      if (!selection().admits_node(launch, side_by_side))
        throw Failure("a graph has a kernel that may wait for another, or for the host");
      kernels.push_back(launch.key);
    }
    auto copy = std::make_unique<Copy>(graph);
    copy->kernels = std::move(kernels);
    const std::lock_guard lock(pending().mutex);
    pending().copies[executable] = std::move(copy);
  });
}

void forget(CUgraphExec executable, bool changed) {
  const std::unique_ptr<Copy> copy = take(executable);
  if (copy && changed && selection().is_any_due(copy->kernels)) {
    recorder().notice(notice::kGraphNotMeasured, "a graph was updated before it could be measured");
  }
}

bool is_due(CUgraphExec executable) {
  const std::lock_guard lock(pending().mutex);
  const auto found = pending().copies.find(executable);
  if (found == pending().copies.end()) return false;
  if (found->second->launches_to_skip == 0) return selection().is_any_due(found->second->kernels);
  --found->second->launches_to_skip;
  return false;
}

void rehearse(CUgraphExec executable, CUcontext context) {
  std::unique_ptr<Copy> copy = take(executable);
  if (!copy) return;
  guarded(notice::kGraphNotMeasured, [&] {
    const std::vector<Node> nodes = nodes_of(copy->graph);
    if (!settings().always_replay && !(hazards::memory_is_private() && hazards::memory_is_quick_to_save()))
      return recorder().notice(notice::kNotRepeated, "kernels that run only in CUDA graphs");
    const Pause pause;
    if (!pause.began()) return;
    held_counters::release();
    const SavedMemory saved(context);
    for (const Node& node : nodes) {
      if (node.type == CU_GRAPH_NODE_TYPE_KERNEL) run_kernel(LaunchCall(node.handle, context));
      if (node.type == CU_GRAPH_NODE_TYPE_MEMSET) run_memset(node.handle);
      if (node.type == CU_GRAPH_NODE_TYPE_MEMCPY) run_copy(node.handle);
    }
    held_counters::release();
    if (--copy->rehearsals_left == 0) return;
    const std::lock_guard lock(pending().mutex);
    pending().copies[executable] = std::move(copy);
  });
}

}  // namespace kw::agent::graphs
