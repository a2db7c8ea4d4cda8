// PyTorch's tensors, as far as code that checks shapes and launches a kernel needs them. They have sizes,
// strides and memory, and compute nothing. Only what the host itself writes into them has a value.
#pragma once

#include <memory>
#include <numeric>
#include <optional>
#include <sstream>
#include <string_view>

#include "kernwright/host/launch.h"

namespace c10 {

using std::nullopt, std::optional, std::string_view;
using Error = std::runtime_error;

template <class... Parts>
std::string str(const Parts&... parts) {
  std::ostringstream text;
  ((text << parts), ...);
  return text.str();
}

template <class T, size_t = 0>
struct SmallVector : std::vector<T> {
  using std::vector<T>::vector;
};

struct IntArrayRef : std::vector<int64_t> {
  IntArrayRef() = default;
  IntArrayRef(int64_t one) : vector{one} {}
  IntArrayRef(std::initializer_list<int64_t> all) : vector(all) {}
  IntArrayRef(const std::vector<int64_t>& all) : vector(all) {}
  std::vector<int64_t> vec() const { return *this; }
  bool equals(const IntArrayRef& other) const { return *this == other; }
  const int64_t& operator[](size_t i) const {
    if (i < size()) return data()[i];
    kw_missing_axis(size(), i);
    throw std::out_of_range("a tensor has too few axes");
  }
  friend bool operator!=(const IntArrayRef& a, const IntArrayRef& b) { return !(a == b); }
  friend bool operator==(const IntArrayRef& a, const IntArrayRef& b) {
    bool is_same = a.size() == b.size();
    for (size_t i = 0; is_same && i < a.size(); ++i) is_same = a[i] == b[i];
    return is_same;
  }
  friend std::ostream& operator<<(std::ostream& out, const IntArrayRef& sizes) {
    for (const int64_t size : sizes) out << size << ' ';
    return out;
  }
};

// clang-format off
enum class ScalarType {
  Byte = ge::DT_UINT8, Char = ge::DT_INT8, Short = ge::DT_INT16, Int = ge::DT_INT32, Long = ge::DT_INT64,
  Half = ge::DT_FLOAT16, Float = ge::DT_FLOAT, Double = ge::DT_DOUBLE, Bool = ge::DT_BOOL, BFloat16 = ge::DT_BF16,
  UInt16 = ge::DT_UINT16, UInt32 = ge::DT_UINT32, UInt64 = ge::DT_UINT64, ComplexFloat = ge::DT_COMPLEX64,
  ComplexDouble = ge::DT_COMPLEX128, Float8_e5m2 = ge::DT_FLOAT8_E5M2, Float8_e4m3fn = ge::DT_FLOAT8_E4M3FN,
  Undefined = ge::DT_UNDEFINED,
};
constexpr ScalarType kByte = ScalarType::Byte, kUInt8 = kByte, kChar = ScalarType::Char, kInt8 = kChar,
    kShort = ScalarType::Short, kInt16 = kShort, kInt = ScalarType::Int, kInt32 = kInt, kLong = ScalarType::Long,
    kInt64 = kLong, kHalf = ScalarType::Half, kFloat16 = kHalf, kFloat = ScalarType::Float, kFloat32 = kFloat,
    kDouble = ScalarType::Double, kBool = ScalarType::Bool, kBFloat16 = ScalarType::BFloat16;
// clang-format on
inline size_t elementSize(ScalarType type) { return ge::bits_of(ge::DataType(type)) / 8; }
inline std::ostream& operator<<(std::ostream& out, ScalarType type) { return out << "type " << int(type); }

enum class DeviceType { CPU, PrivateUse1 };
constexpr DeviceType kCPU = DeviceType::CPU, kPrivateUse1 = DeviceType::PrivateUse1;

struct Device {
  Device(DeviceType kind, int = 0) : kind(kind) {}
  DeviceType type() const { return kind; }
  int index() const { return 0; }
  bool operator==(Device other) const { return kind == other.kind; }
  bool operator!=(Device other) const { return kind != other.kind; }
  friend std::ostream& operator<<(std::ostream& out, Device device) { return out << int(device.kind); }

  DeviceType kind;
};

struct TensorOptions {
  TensorOptions(ScalarType type = kFloat, Device place = kCPU) : type(type), place(place) {}
  TensorOptions(Device place) : place(place) {}
  ScalarType dtype() const { return type; }
  Device device() const { return place; }
  TensorOptions dtype(ScalarType other) const { return {other, place}; }
  TensorOptions device(Device other) const { return {type, other}; }
  TensorOptions pinned_memory(bool) const { return *this; }

  ScalarType type = kFloat;
  Device place;
};

struct Scalar {
  Scalar(double = 0) {}
};

}  // namespace c10

namespace at {

using namespace c10;

class Tensor {
 public:
  Tensor() = default;
  Tensor(IntArrayRef sizes, TensorOptions options) : options_(options) {
    lay_out(sizes);
    memory_ = std::make_shared<kw_::Allocation>(nbytes());
    memory_->is_known = options.place == kCPU;
    start_ = memory_->start;
  }
  Tensor(void* start, IntArrayRef sizes, TensorOptions options) : options_(options), start_((char*)start) {
    lay_out(sizes);
  }

  bool defined() const { return start_ != nullptr; }
  int64_t dim() const { return sizes_.size(); }
  const IntArrayRef& sizes() const { return sizes_; }
  const IntArrayRef& strides() const { return strides_; }
  int64_t size(int64_t axis) const { return sizes_[wrapped(axis)]; }
  int64_t stride(int64_t axis) const { return strides_[wrapped(axis)]; }
  int64_t numel() const {
    return std::accumulate(sizes_.begin(), sizes_.end(), int64_t{defined()}, std::multiplies());
  }
  int64_t element_size() const { return elementSize(dtype()); }
  int64_t itemsize() const { return element_size(); }
  size_t nbytes() const {
    return std::accumulate(sizes_.begin(), sizes_.end(), element_size(), std::multiplies());
  }
  ScalarType dtype() const { return options_.type; }
  ScalarType scalar_type() const { return dtype(); }
  Device device() const { return options_.place; }
  int get_device() const { return 0; }
  TensorOptions options() const { return options_; }
  bool is_contiguous() const { return strides_ == Tensor(start_, sizes_, options_).strides_; }
  template <class T = void>
  T* data_ptr() const {
    return numel() == 0 ? nullptr : (T*)start_;
  }
  const Tensor& storage() const { return *this; }
  void* data() const { return data_ptr(); }

  Tensor view(IntArrayRef sizes) const {
    const int64_t rest = -std::accumulate(sizes.begin(), sizes.end(), int64_t{1}, std::multiplies());
    std::replace(sizes.begin(), sizes.end(), int64_t{-1}, rest > 0 ? numel() / rest : 0);
    Tensor other = *this;
    other.lay_out(sizes);
    if (other.numel() != numel()) throw std::invalid_argument("a view has another size than its tensor");
    return other;
  }
  Tensor reshape(IntArrayRef sizes) const { return contiguous().view(sizes); }
  Tensor narrow(int64_t axis, int64_t first, int64_t length) const {
    if (first < 0 || length < 0 || first + length > size(axis))
      throw std::out_of_range("a slice is out of range");
    Tensor part = *this;
    part.start_ += first * stride(axis) * element_size();
    part.sizes_.at(wrapped(axis)) = length;
    return part;
  }
  Tensor slice(int64_t axis, int64_t first, int64_t end) const {
    end = std::min(end, size(axis));
    return narrow(axis, std::min(first, end), end - std::min(first, end));
  }

  Tensor clone() const { return to(dtype()).like(sizes_, options_); }
  Tensor contiguous() const { return is_contiguous() ? *this : clone(); }
  Tensor pin_memory() const { return *this; }
  Tensor to(ScalarType type) const { return type == dtype() ? *this : like(sizes_, options_.dtype(type)); }
  Tensor to(Device place, ScalarType type, bool = false, bool = false) const {
    return like(sizes_, {type, place});
  }
  Tensor to(Device place) const { return to(place, dtype()); }
  Tensor clamp_min(Scalar) const { return {sizes_, options_}; }
  Tensor index_select(int64_t axis, const Tensor& indices) const {
    IntArrayRef sizes = sizes_;
    sizes.at(wrapped(axis)) = indices.numel();
    return like(sizes, options_);
  }
  Tensor index(std::initializer_list<Tensor> indices) const { return index_select(0, *indices.begin()); }
  const Tensor& copy_(const Tensor& from, bool = false) const {
    if (from.dtype() == dtype() && from.numel() == numel() && is_contiguous() && from.is_contiguous())
      kw_::copy_to_device(start_, from.start_, nbytes());
    return *this;
  }
  const Tensor& index_put_(std::initializer_list<Tensor>, const Tensor&) const { return *this; }
  const Tensor& index_copy_(int64_t, const Tensor&, const Tensor&) const { return *this; }
  const Tensor& zero_() const { return *this; }
  const Tensor& fill_(Scalar) const { return *this; }
  template <class Stream>
  void record_stream(const Stream&) const {}

  void stand_for(int input) { memory_->input = input; }

 private:
  size_t wrapped(int64_t axis) const { return axis < 0 ? axis + dim() : axis; }
  void lay_out(const IntArrayRef& sizes) {
    sizes_ = strides_ = sizes;
    int64_t step = 1;
    for (size_t i = sizes.size(); i-- > 0; step *= sizes[i]) {
      if (sizes[i] < 0) throw std::invalid_argument("a tensor has a negative size");
      strides_.at(i) = step;
    }
  }
  Tensor like(const IntArrayRef& sizes, TensorOptions options) const {
    Tensor other(sizes, options);
    other.memory_->is_known = false;
    if (memory_) other.stand_for(memory_->input);
    return other.copy_(*this);
  }

  TensorOptions options_;
  IntArrayRef sizes_, strides_;
  std::shared_ptr<kw_::Allocation> memory_;
  char* start_ = nullptr;
};

inline Tensor empty(IntArrayRef sizes, TensorOptions options = {}) { return {sizes, options}; }
inline Tensor zeros(IntArrayRef sizes, TensorOptions options = {}) { return {sizes, options}; }
inline Tensor ones(IntArrayRef sizes, TensorOptions options = {}) {
  return {sizes, options.device(kPrivateUse1)};
}
inline Tensor empty_like(const Tensor& other) { return {other.sizes(), other.options()}; }
inline Tensor empty_like(const Tensor& other, TensorOptions options) {
  return {other.sizes(), options.device(other.device())};
}
inline Tensor zeros_like(const Tensor& other) { return empty_like(other); }
inline Tensor from_blob(void* start, IntArrayRef sizes, TensorOptions options = {}) {
  return {start, sizes, options};
}

}  // namespace at

namespace c10 {
inline at::Tensor scalar_to_tensor(const Scalar&) { return at::ones({1}); }
}  // namespace c10

namespace caffe2 {
using TypeMeta = c10::ScalarType;
}

namespace torch {
using namespace at;
}
