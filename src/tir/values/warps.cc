// What tile operations become on an NVIDIA GPU. Which lane holds which element is as the PTX manual
// has it: a lane is `4 * group + member`, and its registers hold elements of rows `group` and `group + 8`.
#include <fmt/core.h>

#include <algorithm>

#include "base/pattern.h"
#include "base/text.h"
#include "tir/values/intrinsics.h"

namespace kw::tir::values {
namespace {

constexpr int kBulkAlignment = 128;  // bits
constexpr int kBoxAlignment = 1024;  // in shared memory
constexpr Type kHalfWord = unsigned_type(16);

// Calls `function(first lane)` for each warp, or each warpgroup.
template <typename Function>
void in_teams(Call& call, std::size_t size, const Function& function) {
  for (std::size_t first = 0; first < call.threads.size(); first += size) {
    const bool is_whole = first + size <= call.threads.size() && call.threads[first] % size == 0 &&
                          call.threads[first + size - 1] == call.threads[first] + size - 1;
    if (!is_whole) call.give_up("for a part of a warp or a warpgroup");
    call.lane = first;
    function(first);
  }
  call.machine.races->synchronize_warps(call.threads);
}

void require_registers(Call& call, Bits pointer) {
  if (call.machine.memory_at(pointer).space != Space::local) call.give_up("on a fragment");
}

// T.ptx_ldmatrix(transposed, matrices, row, registers) and T.ptx_stmatrix(transposed, matrices, row,
// values…). Lane `8 * matrix + row` gives the address of that row.
void move_matrices(Call& call) {
  const bool loads = call.detail() == 0;
  const bool is_transposed = call.bits(0) != 0;
  const Bits matrices = std::clamp<Bits>(call.bits(1), 0, 4);
  if (!call[2].is_pointer || (loads && !call[3].is_pointer)) call.give_up("in this form");
  if (loads) require_registers(call, call.bits(3));
  call.machine.races->synchronize_warps(call.threads);
  in_teams(call, kWarpSize, [&](std::size_t first) {
    for (Bits i = 0; i < matrices * 64; ++i) {
      const Bits matrix = i / 64, row = i / 8 % 8, column = i % 8;
      const Bits place = is_transposed ? column * 8 + row : row * 8 + column;
      const std::size_t giver = first + matrix * 8 + row, holder = first + place / 2;
      call.lane = giver;
      const Bits line = call.bits(2);
      if (column == 0) call.machine.check_alignment(line, 128);
      const Cell cell = loads ? call.load(line, column, kHalfWord) : Cell{};
      call.lane = holder;
      if (loads) {
        call.store(call.bits(3), matrix * 2 + place % 2, kHalfWord, cell);
      } else {
        const Bits half = fit(call.bits(3 + matrix) >> (16 * (place % 2)), kHalfWord);
        call.lane = giver;
        call.store(line, column, kHalfWord, {half});
      }
    }
  });
}

std::array<Bits, 3> matrix_shape(Call& call, std::string_view text) {
  static const Pattern shape(R"(^m(\d{1,3})n(\d{1,3})k(\d{1,3})$)");
  const auto match = shape.search(text);
  if (!match) call.give_up("for this shape");
  return {*parse_integer((*match)[1]), *parse_integer((*match)[2]), *parse_integer((*match)[3])};
}

// A thread's registers: the pointer at operand `position`, and the offset after it.
struct Registers {
  Call& call;
  std::size_t position;
  Type type;

  Bits start() const {
    // The offset counts the buffer's own elements, which may be wider than the instruction's.
    return Call::advance(call.bits(position), call.bits(position + 1),
                         call[position].type.bits > type.bits && type.bits < 8 ? call[position].type : type);
  }

  // 16 rows of A for each warp.
  void read_left(Product& product, std::size_t first) const {
    const Bits packed = 32 / type.bits;
    for (Bits lane = 0; lane < product.m * 2; ++lane) {
      call.lane = first + lane;
      const Bits pointer = start();
      for (Bits i = 0; i < product.k / 2; ++i) {
        const Bits word = i / packed;
        const Bits row = lane / kWarpSize * 16 + lane % kWarpSize / 4 + word % 2 * 8;
        product.a[row * product.k + (word / 2 * 4 + lane % 4) * packed + i % packed] =
            call.read(pointer, i, type);
      }
    }
  }

  void read_right(Product& product, std::size_t first) const {
    const Bits packed = 32 / type.bits;
    for (Bits lane = 0; lane < kWarpSize; ++lane) {
      call.lane = first + lane;
      const Bits pointer = start();
      for (Bits i = 0; i < product.k / 4; ++i)
        product.b[((i / packed * 4 + lane % 4) * packed + i % packed) * product.n + lane / 4] =
            call.read(pointer, i, type);
    }
  }

  void move_sums(Product& product, std::size_t first, bool writes) const {
    std::vector<float> floats(type == kFloat32 ? product.n / 2 : 0);
    for (Bits lane = 0; lane < product.m * 2; ++lane) {
      call.lane = first + lane;
      const Bits pointer = start();
      double* const corner =
          &product.c[(lane / kWarpSize * 16 + lane % kWarpSize / 4) * product.n + lane % 4 * 2];
      const auto sum = [&](std::size_t i) -> double& {
        return corner[i / 2 % 2 * 8 * product.n + i / 4 * 8 + i % 2];
      };
      for (std::size_t i = 0; writes && i < floats.size(); ++i) floats[i] = static_cast<float>(sum(i));
      if (call.machine.move_floats(pointer, call.thread(), floats, writes)) {
        for (std::size_t i = 0; !writes && i < floats.size(); ++i) sum(i) = floats[i];
        continue;
      }
      for (Bits i = 0; i < product.n / 2; ++i)
        writes ? call.write(pointer, i, type, sum(i)) : void(sum(i) = call.read(pointer, i, type));
    }
  }
};

bool fills_registers(Bits depth, Type type) {
  return type.bits <= 32 && depth > 0 && depth * type.bits % 128 == 0;
}

// T.ptx_mma(type, shape, "row", "col", types of A, B and C, A, offset, B, offset, C, offset, …)
void warp_product(Call& call) {
  const auto [m, n, k] = matrix_shape(call, call[1].text);
  const Registers a{call, 7, call.type_named_by(4)}, b{call, 9, call.type_named_by(5)},
      c{call, 11, call.type_named_by(6)};
  if (m != 16 || n != 8 || !fills_registers(k, a.type) || !fills_registers(k, b.type))
    call.give_up("for this shape");
  for (const Registers& operand : {a, b, c}) require_registers(call, call.bits(operand.position));
  Product product(call, m, n, k);
  in_teams(call, kWarpSize, [&](std::size_t first) {
    a.read_left(product, first);
    b.read_right(product, first);
    c.move_sums(product, first, false);
    product.accumulate(call, c.type);
    c.move_sums(product, first, true);
  });
}

// Within each 1,024 bytes, the number of the 128-byte line is xored into that of the 16-byte piece.
Bits swizzled(Bits pointer, Bits width_in_bytes) {
  return pointer ^ (((offset_of(pointer) >> 10) & (width_in_bytes / 16 - 1)) << 7);
}

// A wgmma descriptor, in a packing of our own. All but the memory count pieces of 16 bytes.
struct Descriptor {
  std::uint64_t start : 20, leading : 14, stride : 14, layout : 2, memory : 14;

  Bits width() const { return layout == 0 ? 16 : 256 >> layout; }

  Bits element(Bits outer, Bits k, Type type, bool is_k_major) const {
    const Bits w = width() * 8;
    const Bits along = (is_k_major ? k : outer) * type.bits, across = is_k_major ? outer : k;
    const bool swaps = !is_k_major && layout == 0;
    const Bits offset = along % w + across % 8 * w +
                        128 * static_cast<Bits>(start + along / w * (swaps ? stride : leading) +
                                                across / 8 * (swaps ? leading : stride));
    return swizzled(pointer_to(memory) + offset, width());
  }
};

void require_layouts(Call& call) {
  if (call.machine.program.stage.tiles_pending) call.give_up("before shared memory has its layout");
}

void make_descriptor(Call& call) {
  require_layouts(call);
  const Bits pointer = call.bits(1);
  call.machine.memory_at(pointer);
  const auto field = [](Bits value) { return static_cast<std::uint64_t>(value); };
  const Descriptor made{field(offset_of(pointer) / 128), field(call.bits(3)), field(call.bits(4)),
                        field(call.bits(2)), memory_of(pointer)};
  call.store(call.bits(0), 0, kInt64, {std::bit_cast<Bits>(made)});
}

void advance_descriptor(Call& call) {
  auto descriptor = std::bit_cast<Descriptor>(call.load(call.bits(0), 0, kInt64).value);
  descriptor.start += call.bits(1) >> 4;
  call.store(call.bits(0), 0, kInt64, {std::bit_cast<Bits>(descriptor)});
}

// T.ptx_wgmma_ss(shape, A is K-major, B is, three types, A, offset, B, offset, C, offset, keep C, sign of A,
// of B). T.ptx_wgmma_rs has A in registers, and so no word on its order.
void warpgroup_product(Call& call) {
  const bool from_registers = call.detail() == 1;
  const std::size_t types = from_registers ? 2 : 3, operands = types + 3;
  const auto [m, n, k] = matrix_shape(call, call[0].text);
  const Registers a{call, operands, call.type_named_by(types)},
      c{call, operands + 4, call.type_named_by(types + 2)};
  if (m != 64 || n % 8 != 0 || !fills_registers(k, a.type)) call.give_up("for this shape");
  Product product(call, m, n, k);
  const auto read_shared = [&](bool is_left) {
    const std::size_t position = operands + (is_left ? 0 : 2);
    auto descriptor = std::bit_cast<Descriptor>(call.load(call.bits(position), 0, kInt64).value);
    descriptor.start += call.bits(position + 1);
    const Type type = call.type_named_by(types + (is_left ? 0 : 1));
    const bool is_k_major = call.bits(is_left ? 1 : types - 1) != 0;
    for (Bits outer = 0; outer < (is_left ? product.m : product.n); ++outer) {
      for (Bits i = 0; i < product.k; ++i) {
        (is_left ? product.a[outer * product.k + i] : product.b[i * product.n + outer]) =
            call.read(descriptor.element(outer, i, type, is_k_major), 0, type);
      }
    }
  };
  in_teams(call, kWarpgroupSize, [&](std::size_t first) {
    call.machine.races->issue(engine_of_product(call), [&] {
      read_shared(false);
      from_registers ? a.read_left(product, first) : read_shared(true);
    });
    if ((call.bits(operands + 7) == 1) != (call.bits(operands + 8) == 1))
      call.give_up("with a negated operand");
    std::ranges::fill(product.c, 0);
    if (call.bits(operands + 6) != 0) c.move_sums(product, first, false);
    product.accumulate(call, c.type);
    c.move_sums(product, first, true);
  });
}

// T.ptx_cp_async(destination, source, elements[, predicate]) fills with zeros if the predicate is false.
// Until 0.1.9 the element's type comes first, and the count is of bytes.
void copy_async(Call& call) {
  const std::size_t to = call[0].is_pointer ? 0 : 1, from = to + 1;
  const Type type = call[to].type;
  const bool reads = call.size() < to + 4 || call.bits(to + 3) != 0;
  const Bits count = call.counted(call.bits(to + 2)) * (to == 0 ? type.bits : 8) / type.bits;
  const auto width = static_cast<int>(std::min<Bits>(count * type.bits, 128));
  call.machine.check_alignment(call.bits(to), width);
  if (reads) call.machine.check_alignment(call.bits(from), width);
  for (Bits i = 0; i < count; ++i)
    call.machine.store_later(Call::advance(call.bits(to), i, type), type, call.thread(),
                             reads ? call.load(call.bits(from), i, type) : Cell{});
}

void make_tensor_map(Call& call) {
  std::vector<Bits>& fields = call.machine.tensor_maps[call.bits(0)] = {};
  for (std::size_t i = 1; i < call.size(); ++i) fields.push_back(call.bits(i));
}

// TMA traps on an address that is not aligned. One that rests on made-up integers may never occur.
void check_tma_address(Call& call, Bits pointer, int alignment) {
  if (call.machine.result.is_steered || offset_of(pointer) % alignment == 0) return;
  const std::string& name = call.machine.memory_at(pointer).name;
  call.machine.stop(Fault::Kind::misaligned,
                    fmt::format("a TMA copy starts at byte {} of {}, which is no multiple of {}",
                                offset_of(pointer) / 8, name, alignment / 8),
                    name);
}

// T.tma_load(map, mbarrier, shared, coordinates…, policy) and T.tma_store(map, shared, coordinates…, adds,
// policy). A map is: type, rank, address; then sizes, strides in bytes, box and steps, innermost first;
// interleave, swizzle.
void copy_box(Call& call) {
  require_layouts(call);
  const bool loads = call.detail() == 0;
  const std::size_t shared = loads ? 2 : 1;
  std::vector<Bits> map = call.machine.tensor_maps[call.bits(0)];
  for (std::size_t i = 0; call[0].nodes.size() > 1 && i < call[0].nodes.size(); ++i)
    map.resize(i), map.push_back(call.bits(0, i));
  const std::size_t rank = map.size() > 1 ? static_cast<std::size_t>(std::clamp<Bits>(map[1], 1, 5)) : 1;
  if (map.size() != 7 + 4 * rank || map[3 + 4 * rank] != 0 || map[4 + 4 * rank] < 0 || map[4 + 4 * rank] > 3)
    call.give_up("with this tensor map");
  const Type type = call[shared].type;
  Window box{map[2], type};
  for (std::size_t i = rank; i-- > 0;)
    box.sides.push_back({call.bits(shared + 1 + i), std::clamp<Bits>(map[3 + 2 * rank + i], 0, 256),
                         map[3 + i], i == 0 ? 1 : map[3 + rank + i] * 8 / type.bits});
  check_tma_address(call, Call::advance(box.base, box.sides.back().start, type), kBulkAlignment);
  check_tma_address(call, call.bits(shared), kBoxAlignment);
  const std::vector<Bits> far = call.elements(box);
  const bool adds = !loads && call.bits(shared + 1 + rank) != 0;
  const Bits tile = call.bits(shared);
  call.machine.races->issue(loads ? engine_of_load(call, call.bits(1)) : engine_of_store(call), [&] {
    for (std::size_t i = 0; i < far.size(); ++i) {
      const Bits near = swizzled(Call::advance(tile, static_cast<Bits>(i), type), 16 << map[4 + 4 * rank]);
      if (loads) {
        call.store(near, 0, type, far[i] != 0 ? call.load(far[i], 0, type) : Cell{});
      } else if (far[i] != 0 && adds) {
        call.machine.update(far[i], type, call.thread(), Op::add, call.load(near, 0, type).value);
      } else if (far[i] != 0) {
        call.store(far[i], 0, type, call.load(near, 0, type));
      }
    }
  });
  if (loads) arrive(call, call.bits(1), 0, -std::ssize(far) * type.bits / 8);
}

// A plain run of bytes: T.tma_load(shared, global, mbarrier, bytes, …) and T.tma_store(global, shared, bytes,
// adds, …).
void copy_bulk(Call& call) {
  const bool loads = call.detail() == 0;
  if (call[0].nodes.size() != 1 || memory_of(call.bits(0)) >= kMostMemories) return copy_box(call);
  const Type type = call[0].type;
  const Bits bytes = call.counted(call.bits(loads ? 3 : 2));
  for (const std::size_t side : {0, 1}) check_tma_address(call, call.bits(side), kBulkAlignment);
  if (bytes * 8 % kBulkAlignment != 0 && !call.machine.result.is_steered)
    call.machine.stop(Fault::Kind::misaligned,
                      fmt::format("a TMA copy takes {} bytes, which is no multiple of 16", bytes));
  call.machine.races->issue(loads ? engine_of_load(call, call.bits(2)) : engine_of_store(call), [&] {
    for (Bits i = 0; i < bytes * 8 / type.bits; ++i) {
      const Cell cell = call.load(call.bits(1), i, type);
      if (!loads && call.bits(3) != 0) {
        call.machine.update(Call::advance(call.bits(0), i, type), type, call.thread(), Op::add, cell.value);
      } else {
        call.store(call.bits(0), i, type, cell);
      }
    }
  });
  if (loads) arrive(call, call.bits(2), 0, -bytes);
}

void dot_of_four(Call& call) {
  constexpr Type kByte{Type::Kind::integer, 8};
  double sum = call.read(call.bits(2), 0, kInt32);
  for (Bits i = 0; i < 4; ++i) sum += call.read(call.bits(0), i, kByte) * call.read(call.bits(1), i, kByte);
  call.write(call.bits(2), 0, kInt32, sum);
}

constexpr Intrinsic kWarps[] = {
    {"ptx_ldmatrix", move_matrices},
    {"ptx_stmatrix", move_matrices, 1},
    {"ptx_mma", warp_product},
    {"initialize_wgmma_descriptor", in_each_thread<make_descriptor>},
    {"increase_descriptor_offset", in_each_thread<advance_descriptor>},
    {"ptx_wgmma_ss", warpgroup_product},
    {"ptx_wgmma_rs", warpgroup_product, 1},
    {"ptx_cp_async", in_each_thread<copy_async>},
    {kMakeTensorMap, make_tensor_map},
    {"tma_load", in_each_thread<copy_bulk>},
    {"tma_store", in_each_thread<copy_bulk>, 1},
    {"DP4A", in_each_thread<dot_of_four>},
};

}  // namespace

Intrinsics warp_intrinsics() { return kWarps; }

}  // namespace kw::tir::values
