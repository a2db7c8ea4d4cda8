// The matrix cores. One instruction computes D = A B + C for one or more blocks of N x N results.
//
// Lane L holds part of row L % N of A, and of column L % N of B. The lanes above the first N hold the other
// blocks, and then further values of k. Unpacked one element of every lane at a time, an operand therefore
// falls into the order [k][block][row or column], with k shuffled alike in A and B.
#include <algorithm>
#include <charconv>
#include <map>
#include <mutex>
#include <string>

#include "instructions/small_floats.h"
#include "instructions/vector.h"

namespace kw::emulator {
namespace {

enum class Element : u8 { fp8, bf8, fp6, bf6, fp4, fp8_fnuz, bf8_fnuz, i8, f16, bf16, xf32, f32, f64 };

constexpr u32 bits_in(Element element) {
  constexpr u32 kBits[] = {8, 8, 6, 6, 4, 8, 8, 8, 16, 16, 32, 32, 64};
  return kBits[static_cast<u32>(element)];
}

struct Shape {
  u32 size = 0;  // N
  u32 blocks = 1;
  u32 depth = 0;  // k
  std::array<Element, 2> elements{};
  bool is_sparse = false;
  bool has_formats = false;     // CBSZ and BLGP name the elements' types, and a scale may apply
  bool flushes_inputs = false;  // gfx90a takes denormal f16 and bf16 for zero
  bool negates = false;         // BLGP holds the signs of A, B and C

  u32 per_lane() const { return depth * size * blocks / kLanes; }
  u32 stride() const { return size * blocks; }
  auto operator<=>(const Shape&) const = default;
};

constexpr u32 kMostPerLane = 32;
template <typename T>
struct alignas(32) Unpacked {
  T values[kMostPerLane * kLanes];
};

float tiny_value(Element element, u32 bits) {
  constexpr float (*kDecoders[])(u32) = {from_tiny<kFp8>,    from_tiny<kBf8>, from_tiny<kFp6>,
                                         from_tiny<kBf6>,    from_tiny<kFp4>, from_tiny<kFp8Fnuz>,
                                         from_tiny<kBf8Fnuz>};
  return kDecoders[static_cast<u32>(element)](bits);
}

void unpack_halves(const u32* words, float* low, float* high) {
  const __m256i apart =
      _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15));
  for (u32 lane = 0; lane < kLanes; lane += 8) {
    const __m256i halves =
        _mm256_permute4x64_epi64(_mm256_shuffle_epi8(load_eight(words + lane), apart), 0xD8);
    _mm256_store_ps(low + lane, _mm256_cvtph_ps(_mm256_castsi256_si128(halves)));
    _mm256_store_ps(high + lane, _mm256_cvtph_ps(_mm256_extracti128_si256(halves, 1)));
  }
}

template <typename T>
void unpack(const u32* registers, Element element, u32 count, T* __restrict to) {
  const u32 bits = bits_in(element);
  for (u32 index = 0; index < count; ++index, to += kLanes) {
    const u32* words = registers + index * bits / 32 * kLanes;
    const u32 first = index * bits % 32;
    if constexpr (std::is_same_v<T, double>) {
      for (u32 lane = 0; lane < kLanes; ++lane) to[lane] = lane_value<double>(words + lane, 0);
    } else if constexpr (std::is_same_v<T, u32>) {
      for (u32 lane = 0; lane < kLanes; ++lane)
        to[lane] = static_cast<u32>(sign_extend(words[lane] >> first, 8));
    } else if (element == Element::f16) {
      if (first == 0) unpack_halves(words, to, to + kLanes);
    } else if (element == Element::bf16) {
      for (u32 lane = 0; lane < kLanes; ++lane) to[lane] = from_bfloat(words[lane] >> first);
    } else if (bits == 32) {
      const u32 kept = element == Element::xf32 ? 0xFFFFE000 : ~0U;
      for (u32 lane = 0; lane < kLanes; ++lane) to[lane] = std::bit_cast<float>(words[lane] & kept);
    } else {
      for (u32 lane = 0; lane < kLanes; ++lane)
        to[lane] = tiny_value(element, field(lane_value<u64>(words, lane), first, bits));
    }
  }
}

// Gives each lane the values of `source_of(lane)`.
template <typename T, typename SourceOf>
void exchange(Unpacked<T>& operand, u32 count, SourceOf&& source_of) {
  for (T* values = operand.values; values != operand.values + count * kLanes; values += kLanes) {
    std::array<T, kLanes> old;
    std::copy_n(values, kLanes, old.begin());
    for (u32 lane = 0; lane < kLanes; ++lane) values[lane] = old[source_of(lane)];
  }
}

// CBSZ and ABID give one block of A to its neighbours, and BLGP rearranges the lanes of B.
template <typename T>
void broadcast_blocks(const Shape& shape, u64 control, Unpacked<T>& a, Unpacked<T>& b) {
  if (const u32 span = std::min(shape.size << field(control, 8, 3), kLanes); span > shape.size) {
    const u32 chosen = field(control, 11, 4) * shape.size % span;
    exchange(a, shape.per_lane(), [&](u32 lane) { return lane / span * span + chosen + lane % shape.size; });
  }
  if (const u32 pattern = field(control, 61, 3); pattern != 0) {
    exchange(b, shape.per_lane(), [&](u32 lane) {
      return pattern < 3    ? lane % 32 + 32 * (pattern - 1)
             : pattern == 3 ? (lane + 16) % kLanes
                            : lane % 16 + 16 * (pattern - 4);
    });
  }
}

// A sparse A has two values of each four, and two bits for each that say where it stands.
template <typename T>
void make_dense(const Shape& shape, u64 control, const u32* indices, Unpacked<T>& a) {
  const u32 count = shape.per_lane();
  const u32 first = field(control, 8, 2) == 0 ? field(control, 11, 4) * count % 32 : 0;
  const Unpacked<T> sparse = a;
  std::fill_n(a.values, count * kLanes, T{});
  for (u32 index = 0; index < count / 2; ++index) {
    for (u32 lane = 0; lane < kLanes; ++lane)
      a.values[(index / 2 * 4 + field(indices[lane], first + 2 * index, 2)) * kLanes + lane] +=
          sparse.values[index * kLanes + lane];
  }
}

// An operand of eight registers comes as two of four, one for each half of k. This gives each lane its values
// of k in one row, as every other operand has them.
template <typename T>
void join_halves_of_depth(const Shape& shape, Unpacked<T>& operand) {
  const Unpacked<T> given = operand;
  const u32 half = shape.per_lane() / 2;
  for (u32 lane = 0; lane < kLanes; ++lane) {
    for (u32 index = 0; index < shape.per_lane(); ++index) {
      const u32 k = lane / shape.size * shape.per_lane() + index;
      const u32 holder = k % (shape.depth / 2) / half * shape.size + lane % shape.size;
      operand.values[index * kLanes + lane] =
          given.values[(k / (shape.depth / 2) * half + k % half) * kLanes + holder];
    }
  }
}

// A lane has one scale for its 32 values.
void scale(const u32* scales, Unpacked<float>& operand) {
  for (u32 lane = 0; lane < kLanes; ++lane) {
    const double factor = from_scale(scales[lane]);
    for (u32 at = lane; at < kMostPerLane * kLanes; at += kLanes)
      operand.values[at] = static_cast<float>(operand.values[at] * factor);
  }
}

// Four rows of one block, which stand in four registers.
template <typename T, u32 Columns>
void multiply_rows(const T* a, u32 row_step, const T* b, const Shape& shape, T* sums) {
  using Vector [[gnu::vector_size(std::min<std::size_t>(32, Columns * sizeof(T)))]] = T;
  constexpr u32 kWidth = sizeof(Vector) / sizeof(T);
  constexpr u32 kAtOnce = std::min(Columns / kWidth, 2U);
  const u32 stride = shape.stride();
  for (u32 column = 0; column < Columns; column += kAtOnce * kWidth) {
    Vector totals[4 * kAtOnce];
    const auto place = [&](u32 i) { return sums + i / kAtOnce * kLanes + column + i % kAtOnce * kWidth; };
    for (u32 i = 0; i < 4 * kAtOnce; ++i) totals[i] = read_as<Vector>(place(i));
    for (u32 at = 0; at < shape.depth * stride; at += stride) {
      for (u32 i = 0; i < 4 * kAtOnce; ++i)
        totals[i] += a[at + i / kAtOnce * row_step] * read_as<Vector>(b + at + column + i % kAtOnce * kWidth);
    }
    for (u32 i = 0; i < 4 * kAtOnce; ++i) write_as(place(i), totals[i]);
  }
}

template <typename T, u32 N>
void multiply(const Shape& shape, const T* a, const T* b, T* sums) {
  constexpr u32 kGroups = kLanes / N;
  if constexpr (sizeof(T) == 8 && N == 4) {
    for (u32 lane = 0; lane < kLanes; ++lane) {
      for (u32 at = 0; at < kLanes; at += 16)
        sums[lane] += a[at + lane % 16 / 4 * 4 + lane / 16] * b[at + lane % 16];
    }
  } else if constexpr (N == 4) {
    for (u32 first = 0; first < kLanes; first += N)
      multiply_rows<T, N>(a + first, 1, b + first, shape, sums + first);
  } else {
    for (u32 block = 0; block < shape.blocks * N; block += N) {
      for (u32 row = 0; row < N; row += 4 * kGroups, sums += 4 * kLanes) {
        // The rows of f64 results go round the groups of lanes one at a time, and the others four at a time.
        for (u32 group = 0; group < kGroups; ++group)
          multiply_rows<T, N>(a + block + row + (sizeof(T) == 8 ? group : 4 * group),
                              sizeof(T) == 8 ? kGroups : 1, b + block, shape, sums + group * N);
      }
    }
  }
}

template <typename T>
void unpack_operands(Wavefront& wave, const Instruction& instruction, std::array<Unpacked<T>, 2>& operands) {
  const auto& shape = instruction.as<Shape>();
  for (u32 i = 0; i < 2; ++i) {
    const u32 count = shape.per_lane() / (shape.is_sparse && i == 0 ? 2 : 1);
    unpack(wave.vector(instruction.sources[i]), shape.elements[i], count, operands[i].values);
    if (instruction.sources[i].words == 8) join_halves_of_depth(shape, operands[i]);
    if constexpr (std::is_same_v<T, float>) {
      const float least = shape.elements[i] == Element::f16 ? 0x1p-14F : 0x1p-126F;
      for (float& value : std::span(operands[i].values, shape.flushes_inputs ? count * kLanes : 0))
        value = std::abs(value) < least ? value * 0 : value;
      if (shape.has_formats && wave.has_matrix_scales)
        scale(wave.vectors.word(kMatrixScales + i), operands[i]);
    }
  }
  wave.has_matrix_scales = false;
  if (shape.is_sparse) {
    make_dense(shape, instruction.encoding, wave.vector(instruction.sources[3]), operands[0]);
  } else if (!shape.has_formats && !shape.negates) {
    broadcast_blocks(shape, instruction.encoding, operands[0], operands[1]);
  }
}

// All lanes take part, whatever EXEC says.
template <typename T, u32 N>
void run_matrix(Wavefront& wave, const Instruction& instruction) {
  const auto& shape = instruction.as<Shape>();
  std::array<Unpacked<T>, 2> operands;
  unpack_operands(wave, instruction, operands);

  constexpr u32 kWords = sizeof(T) / 4;
  const Operand& addend = instruction.sources[2];
  const u32 count = instruction.results[0].words / kWords;
  Unpacked<T> sums;
  if (!addend.is_vector()) {
    std::fill_n(sums.values, count * kLanes, read_as<T>(&addend.value));
  } else if constexpr (kWords == 2) {
    unpack(wave.vector(addend), Element::f64, count, sums.values);
  } else {
    std::memcpy(sums.values, wave.vector(addend), sizeof(T) * count * kLanes);
  }
  if (shape.negates) {
    const u32 signs = field(instruction.encoding, 61, 3);
    for (T& value : std::span(operands[0].values, bit(signs, 0) != bit(signs, 1) ? kLanes : 0))
      value = -value;
    for (T& value : std::span(sums.values, bit(signs, 2) ? count * kLanes : 0)) value = -value;
  }

  multiply<T, N>(shape, operands[0].values, operands[1].values, sums.values);
  u32* result = wave.vector(instruction.results[0]);
  if constexpr (kWords == 2) {
    for (u32 i = 0; i < count * kLanes; ++i)
      set_lane_value(result + i / kLanes * 2 * kLanes, i % kLanes, sums.values[i]);
  } else {
    std::memcpy(result, sums.values, sizeof(T) * count * kLanes);
  }
}

// The first half of a scaled MFMA, which is 16 bytes long.
void load_scales(Wavefront& wave, const Instruction& instruction) {
  for (u32 i = 0; i < 2; ++i) {
    const Operand& source = instruction.sources[i];
    const u32 byte = field(instruction.encoding, 11 + i, 1) | field(instruction.encoding, 59 + i, 1) << 1;
    for (u32 lane = 0; lane < kLanes; ++lane)
      wave.vectors.word(kMatrixScales + i)[lane] =
          field(source.is_vector() ? wave.vector(source)[lane] : wave.word(source), 8 * byte, 8);
  }
  wave.has_matrix_scales = true;
}

Element element_named(std::string_view name, Generation generation) {
  const bool is_ocp = generation == Generation::cdna4;
  if (name == "fp8") return is_ocp ? Element::fp8 : Element::fp8_fnuz;
  if (name == "bf8") return is_ocp ? Element::bf8 : Element::bf8_fnuz;
  constexpr std::string_view kNames[] = {"i8", "f16", "bf16", "xf32", "f32", "f64"};
  const auto* found = std::ranges::find(kNames, name);
  if (found == std::end(kNames)) throw Unsupported{};
  return static_cast<Element>(static_cast<u32>(Element::i8) + (found - kNames));
}

// The mnemonic says it all: v_mfma_f32_16x16x4_4b_f16, or on gfx90a v_mfma_f32_16x16x4f16.
Shape shape_of(const Encoding& encoding) {
  Shape shape{.is_sparse = encoding.name.starts_with("v_smfmac")};
  std::string_view rest =
      encoding.name.substr(shape.is_sparse ? std::size("v_smfmac_f32") : std::size("v_mfma_f32"));
  const auto number = [&](u32& value) {
    rest.remove_prefix(
        static_cast<std::size_t>(std::from_chars(rest.begin(), rest.end(), value).ptr - rest.begin()));
    if (rest.starts_with('x') || rest.starts_with('_')) rest.remove_prefix(1);
  };
  number(shape.size);
  number(shape.size);
  number(shape.depth);
  if (const std::size_t blocks = rest.find("b_"); blocks != std::string_view::npos)
    rest.remove_prefix(blocks + 2);

  shape.has_formats = rest == "f8f6f4";
  if (shape.has_formats) {
    if (std::max(encoding.get(8, 3), encoding.get(61, 3)) > static_cast<u32>(Element::fp4))
      throw Unsupported{};
    shape.elements = {static_cast<Element>(encoding.get(8, 3)), static_cast<Element>(encoding.get(61, 3))};
    return shape;
  }
  const Element first = element_named(rest.substr(0, rest.find('_')), encoding.generation);
  shape.elements = {first, rest.ends_with('8')
                               ? element_named(rest.substr(rest.find('_') + 1), encoding.generation)
                               : first};

  // A shallow product has as many blocks as it takes to give each lane a whole register, or two of halves.
  const bool is_old_bfloat = encoding.generation == Generation::cdna2 && rest == "bf16";
  const u32 least_per_lane = is_old_bfloat ? 2 : bits_in(first) <= 16 ? 4 : 1;
  shape.blocks = std::max(1U, least_per_lane * kLanes / (shape.size * shape.depth));
  shape.flushes_inputs = encoding.generation == Generation::cdna2 && bits_in(first) == 16;
  shape.negates = encoding.generation != Generation::cdna2 && first == Element::f64;
  return shape;
}

const Shape& kept(const Shape& shape) {
  static std::mutex mutex;
  static auto* shapes = new std::map<Shape, bool>;
  const std::lock_guard lock(mutex);
  return shapes->try_emplace(shape).first->first;
}

template <typename T>
Instruction::Handler handler_for(u32 size) {
  if constexpr (sizeof(T) == 4) {
    if (size == 32) return run_matrix<T, 32>;
  }
  return size == 16 ? run_matrix<T, 16> : run_matrix<T, 4>;
}

}  // namespace

bool bind_matrix(const Encoding& encoding, Instruction& instruction) {
  if (encoding.name == "v_mfma_ld_scale_b32") {
    instruction.execute = load_scales;
    instruction.unit = Unit::cross_lane;
    instruction.sources = {encoding.source(encoding.get(32, 9), Type::b32),
                           encoding.source(encoding.get(41, 9), Type::b32)};
    instruction.results[0] = vector_register(kMatrixScales, 2);
    return true;
  }
  if (!encoding.name.starts_with("v_mfma") && !encoding.name.starts_with("v_smfmac")) return false;
  const Shape& shape = kept(shape_of(encoding));
  const Element element = shape.elements[0];
  instruction.operation = &shape;
  instruction.unit = Unit::matrix;
  instruction.execute = element == Element::f64  ? handler_for<double>(shape.size)
                        : element == Element::i8 ? handler_for<u32>(shape.size)
                                                 : handler_for<float>(shape.size);

  const auto registers = [&](u32 index, u32 words, bool is_accumulator) {
    if (!encoding.has(40 + 9 * index)) throw Unsupported{};
    return vector_register(encoding.get(32 + 9 * index, 8), words, is_accumulator);
  };
  for (u32 i = 0; i < 2; ++i)
    instruction.sources[i] =
        registers(i, shape.per_lane() * bits_in(shape.elements[i]) / (shape.is_sparse && i == 0 ? 64 : 32),
                  encoding.has(59 + i));
  const u32 words = shape.size * shape.stride() / kLanes * (element == Element::f64 ? 2 : 1);
  instruction.results[0] = vector_register(encoding.get(0, 8), words, encoding.has(15));
  if (shape.is_sparse) {
    instruction.sources[2] = instruction.results[0];
    instruction.sources[3] = registers(2, 1, false);
  } else if (encoding.has(58)) {
    instruction.sources[2] = registers(2, words, encoding.has(15));
  } else {
    instruction.sources[2] =
        encoding.source(encoding.get(50, 9), element == Element::f64 ? Type::f64 : Type::f32);
    if (instruction.sources[2].is_register()) throw Unsupported{};
  }
  if (shape.has_formats) instruction.sources[3] = vector_register(kMatrixScales, 2);
  return true;
}

}  // namespace kw::emulator
