// TileLang's tile operations, by what they mean and not by how they will be done.
#include <algorithm>
#include <cmath>

#include "tir/values/intrinsics.h"

namespace kw::tir::values {
namespace {

bool differs_by_thread(const Call& call) {
  const auto varies = [&](NodeId node) {
    const Column values = call.machine.column(node);
    for (std::size_t lane = 1; lane < call.threads.size(); ++lane) {
      if (values[lane] != values[0]) return true;
    }
    return false;
  };
  const auto moves = [&](const Axis& axis) { return varies(axis.start) || varies(axis.extent); };
  return std::ranges::any_of(call.instruction.operands, [&](const Operand& operand) {
    return std::ranges::any_of(operand.axes, moves) || std::ranges::any_of(operand.nodes, varies);
  });
}

// The block does an operation once, unless an operand is a thread's own.
template <void (*function)(Call&)>
void on_tiles(Call& call) {
  for (std::size_t i = 0; i < call.size(); ++i) {
    if (!call[i].axes.empty() && call.machine.memory_at(call.bits(i)).space == Space::local)
      return in_each_thread<function>(call);
  }
  if (differs_by_thread(call)) call.give_up("where its operands differ from thread to thread");
  function(call);
}

int nearness(Call& call, const Window& window) {
  const Space space = call.machine.memory_at(window.base).space;
  return space == Space::global ? 0 : space == Space::shared ? 1 : 2;
}

struct Pairs {
  std::vector<Bits> from, to;
};

// The side that is nearer to the registers gives the extents, and the other follows along its own long sides.
Pairs pair_up(Call& call, const Window& source, const Window& destination) {
  const bool source_leads = nearness(call, source) >= nearness(call, destination);
  const Window& leader = source_leads ? source : destination;
  std::vector<Bits> extents;
  for (const std::size_t side : leader.long_sides()) extents.push_back(leader.sides[side].extent);
  const auto follow = [&](const Window& window) {
    const std::vector<std::size_t> along = window.long_sides();
    if (along.size() == extents.size()) return call.elements(window, along, extents);
    if (window.count() != leader.count()) call.give_up("between regions of different shapes");
    return call.elements(window);
  };
  return {follow(source), follow(destination)};
}

void move(Call& call, std::optional<Op> op) {
  const Window source = call.window(0);
  const Window destination = call.window(1);
  if (call.keyword("is_gather4") || call.keyword("is_scatter4") || call.keyword("dst_block") ||
      call.keyword("cluster_mask"))
    call.give_up("with these options");
  const auto [from, to] = pair_up(call, source, destination);
  const Cell outside{call[0].nodes.size() > 1 ? call.bits(0, 1) : 0};
  std::vector<Cell> cells;
  for (const Bits pointer : from)
    cells.push_back(pointer != 0 ? call.load(pointer, 0, source.type) : outside);
  const bool is_asked = call.instruction.routine == "async_copy";
  const bool is_later = (is_asked || call.keyword("no_implicit_async_commit_wait")) &&
                        !call.keyword("barrier") && nearness(call, source) == 0 &&
                        nearness(call, destination) == 1;
  for (std::size_t i = 0; i < to.size(); ++i) {
    const Cell cell{convert(cells[i].value, source.type, destination.type), cells[i].origin};
    if (to[i] == 0) continue;
    if (op) {
      call.machine.update(to[i], destination.type, call.thread(), *op, cell.value);
    } else if (is_later) {
      call.machine.store_later(to[i], destination.type, call.thread(), cell);
    } else {
      call.store(to[i], 0, destination.type, cell);
    }
  }
  if (is_asked && !call.keyword("no_implicit_async_commit_wait"))
    call.machine.sync.copies[call.thread()].emplace_back();
  if (call.keyword("emit_arrive").value_or(0) != 0 && call.keyword("barrier"))
    arrive(call, *call.keyword("barrier"), 1, 0);
}

void copy(Call& call) { move(call, std::nullopt); }

void atomic(Call& call) {
  const auto op = static_cast<Op>(call.detail());
  if (!call[0].axes.empty()) return move(call, op);
  const Window window = call.window(1);
  for (const Bits pointer : call.elements(window)) {
    if (pointer != 0)
      call.machine.update(pointer, window.type, call.thread(), op,
                          convert(call.bits(0), call[0].type, window.type));
  }
}

// In `T.atomic_add(total, terms[thread])`, each thread has a term of its own.
void atomic_on_tiles(Call& call) {
  const bool is_scalar = (call[0].axes.empty() || call.window(0).count() == 1) && call.window(1).count() == 1;
  is_scalar&& differs_by_thread(call) ? in_each_thread<atomic>(call) : on_tiles<atomic>(call);
}

void fill(Call& call) {
  const Window window = call.window(0);
  const Cell cell{convert(call.bits(1), call[1].type, window.type)};
  for (const Bits pointer : call.elements(window)) {
    if (pointer != 0) {
      call.store(pointer, 0, window.type, cell);
    } else if (const Memory& tile = call.machine.memory_at(window.base); tile.space == Space::shared) {
      call.machine.stop(Fault::Kind::overrun, "T.fill runs past the end of " + tile.name, tile.name);
    }
  }
}

std::vector<Bits> all_inside(Call& call, const Window& window, Bits count) {
  std::vector<Bits> pointers = call.elements(window);
  if (std::ssize(pointers) != count || std::ranges::count(pointers, 0) > 0)
    call.give_up("on a region of this shape");
  return pointers;
}

// It swaps the last two sides.
void transpose(Call& call) {
  const Window source = call.window(0);
  const Window destination = call.window(1);
  const std::vector<std::size_t> sides = source.long_sides(), turned = destination.long_sides();
  if (sides.size() < 2) call.give_up("on a region of this shape");
  const Bits rows = source.sides[sides.end()[-2]].extent;
  const Bits columns = source.sides[sides.back()].extent;
  if (sides.size() > 2 && (turned.size() != sides.size() || destination.sides[turned.back()].extent != rows ||
                           destination.sides[turned.end()[-2]].extent != columns))
    call.give_up("on a region of this shape");
  std::vector<Cell> cells;
  for (const Bits pointer : all_inside(call, source, source.count()))
    cells.push_back(call.load(pointer, 0, source.type));
  const std::vector<Bits> to = all_inside(call, destination, source.count());
  for (Bits i = 0; i < std::ssize(cells); ++i) {
    const Bits within = i % (rows * columns);
    call.store(to[i - within + within % columns * rows + within / columns], 0, destination.type,
               {convert(cells[i].value, source.type, destination.type), cells[i].origin});
  }
}

// T.gemm(A, B, C, transpose A, transpose B, M, N, K, policy, clear, …)
void gemm(Call& call) {
  if (call.size() > 19 && call[19].keyword.empty()) call.give_up("with scales");
  Product product(call, call.bits(5), call.bits(6), call.bits(7));
  const auto read = [&](std::size_t operand, std::vector<double>& into, Bits rows, Bits columns,
                        bool is_transposed) {
    const std::vector<Bits> pointers = all_inside(call, call.window(operand), rows * columns);
    for (Bits i = 0; i < rows; ++i) {
      for (Bits j = 0; j < columns; ++j)
        into[i * columns + j] =
            call.read(pointers[is_transposed ? j * rows + i : i * columns + j], 0, call[operand].type);
    }
  };
  read(0, product.a, product.m, product.k, call.bits(3) != 0);
  read(1, product.b, product.k, product.n, call.bits(4) != 0);
  if (call.bits(9) == 0) read(2, product.c, product.m, product.n, false);
  product.accumulate(call, call[2].type);
  const std::vector<Bits> to = all_inside(call, call.window(2), product.m * product.n);
  for (std::size_t i = 0; i < to.size(); ++i) call.write(to[i], 0, call[2].type, product.c[i]);
}

// A region, as lines along one of its sides.
struct RegionLines {
  RegionLines(Call& call, const Window& window, Bits side)
      : pointers(all_inside(call, window, window.count())) {
    if (side < 0) side += std::ssize(window.sides);
    if (side < 0 || side >= std::ssize(window.sides) || pointers.empty())
      call.give_up("along this dimension");
    length = window.sides[side].extent;
    for (const Window::Side& inner : std::span(window.sides).subspan(side + 1)) step *= inner.extent;
  }

  Bits count() const { return std::ssize(pointers) / length; }
  Bits at(Bits line, Bits i) const { return pointers[(line / step * length + i) * step + line % step]; }

  std::vector<Bits> pointers;
  Bits length = 1;
  Bits step = 1;
};

// T.reduce(source, destination, kind, dimension, clear)
void reduce(Call& call) {
  const std::string_view kind = call[2].text;
  const Op op = kind.ends_with("sum")   ? Op::add
                : kind.ends_with("max") ? Op::max
                : kind == "min"         ? Op::min
                : kind == "bitand"      ? Op::bit_and
                : kind == "bitor"       ? Op::bit_or
                                        : Op::bit_xor;
  if (op == Op::bit_xor && kind != "bitxor") call.give_up("for this operation");
  const RegionLines lines(call, call.window(0), call.bits(3));
  const std::vector<Bits> to = all_inside(call, call.window(1), lines.count());
  const Type type = call[1].type;
  const bool backwards = call.machine.trial.other_order;
  const Type sum = type.is_real() && !backwards ? type_named("float64")->element : type;
  call.machine.result.has_sums |= op == Op::add && type.is_real();
  const bool keeps_nan = type.is_real() && type.bits == 16 && call.keyword("nan_propagate").value_or(0) != 0;
  const auto combine = [&](Bits a, Bits b) {
    return compute(keeps_nan && std::isunordered(real_of(a), real_of(b)) ? Op::add : op, sum, a, b);
  };
  for (Bits line = 0; line < lines.count(); ++line) {
    Bits total = 0;
    for (Bits i = 0; i < lines.length; ++i) {
      Bits term =
          convert(call.load(lines.at(line, backwards ? lines.length - 1 - i : i), 0, call[0].type).value,
                  call[0].type, type);
      if (kind.starts_with("abs") && type.kind != Type::Kind::natural)
        term = compute(Op::max, type, term, compute(Op::subtract, type, 0, term));
      total = i == 0 ? term : combine(total, term);
    }
    if (call.bits(4) == 0) total = combine(total, call.load(to[line], 0, type).value);
    call.store(to[line], 0, type, {fit(total, type)});
  }
}

// T.cumsum(source, destination, dimension, reverse)
void scan(Call& call) {
  const RegionLines from(call, call.window(0), call.bits(2));
  const RegionLines to(call, call.window(1), call.bits(2));
  if (from.length != to.length || from.count() != to.count())
    call.give_up("between regions of different shapes");
  const Type type = call[1].type;
  for (Bits line = 0; line < from.count(); ++line) {
    Bits total = 0;
    for (Bits turn = 0; turn < from.length; ++turn) {
      const Bits i = call.bits(3) != 0 ? from.length - 1 - turn : turn;
      const Bits term = convert(call.load(from.at(line, i), 0, call[0].type).value, call[0].type, type);
      total = turn == 0 ? term : compute(static_cast<Op>(call.detail()), type, total, term);
      call.store(to.at(line, i), 0, type, {total});
    }
  }
}

// T.im2col(image, columns, tile of pixels, tile of channels, kernel, stride, dilation, padding), on NHWC.
void image_to_columns(Call& call) {
  const Window image = call.window(0);
  const Window tile = call.window(1);
  const std::vector<std::size_t> sides = tile.long_sides();
  const Bits kernel = call.bits(4), stride = call.bits(5), dilation = call.bits(6), padding = call.bits(7);
  if (image.sides.size() != 4 || sides.size() != 2 || std::min({kernel, stride, image.sides[3].size}) < 1)
    call.give_up("on these shapes");
  const auto output = [&](std::size_t side) {
    return std::max<Bits>((image.sides[side].size + 2 * padding - (kernel - 1) * dilation - 1) / stride + 1,
                          1);
  };
  const Bits rows = tile.sides[sides[0]].extent, columns = tile.sides[sides[1]].extent,
             channels = image.sides[3].size;
  const std::vector<Bits> to = all_inside(call, tile, rows * columns);
  for (Bits i = 0; i < rows * columns; ++i) {
    const Bits pixel = call.bits(2) * rows + i / columns;
    const Bits tap = call.bits(3) * columns + i % columns;
    const std::array index{
        pixel / (output(1) * output(2)),
        pixel / output(2) % output(1) * stride + tap / (kernel * channels) * dilation - padding,
        pixel % output(2) * stride + tap / channels % kernel * dilation - padding, tap % channels};
    Bits element = 0;
    bool is_inside = true;
    for (std::size_t side = 0; side < index.size(); ++side) {
      is_inside &= index.at(side) >= 0 && index.at(side) < image.sides[side].size;
      element += index.at(side) * image.sides[side].stride;
    }
    call.store(to[i], 0, tile.type, is_inside ? call.load(image.base, element, image.type) : Cell{});
  }
  if (call.keyword("emit_arrive").value_or(0) != 0 && call.keyword("barrier"))
    arrive(call, *call.keyword("barrier"), 1, 0);
}

constexpr Intrinsic kTiles[] = {
    {"copy", on_tiles<copy>},
    {"async_copy", on_tiles<copy>},
    {"tma_copy", on_tiles<copy>},
    {"atomicadd", atomic_on_tiles, static_cast<int>(Op::add)},
    {"atomicmax", atomic_on_tiles, static_cast<int>(Op::max)},
    {"atomicmin", atomic_on_tiles, static_cast<int>(Op::min)},
    {"fill", on_tiles<fill>},
    {"transpose", on_tiles<transpose>},
    {"gemm", on_tiles<gemm>},
    {"gemm_py", on_tiles<gemm>},
    {"wgmma_gemm", on_tiles<gemm>},
    {"reduce", on_tiles<reduce>},
    {"cumsum", on_tiles<scan>, static_cast<int>(Op::add)},
    {"cummax", on_tiles<scan>, static_cast<int>(Op::max)},
    {"im2col", on_tiles<image_to_columns>},
    {"c2d_im2col", on_tiles<image_to_columns>},
    {"finalize_reducer", nullptr},  // here a reducer has one copy, which is whole already
};

}  // namespace

Intrinsics tile_intrinsics() { return kTiles; }

}  // namespace kw::tir::values
