// A PyTorch extension's host code. Each header of PyTorch and of torch_npu stands for this one.
#pragma once

#include <array>
#include <functional>
#include <iostream>
#include <tuple>

#include "kernwright/host/aten.h"
#include "kernwright/host/definition.h"

#define TORCH_CHECK(condition, ...)                                       \
  if (!(condition)) {                                                     \
    kw_::kw_host()->has_complained = true;                                \
    throw c10::Error(c10::str(#condition, " is false. ", ##__VA_ARGS__)); \
  }
#define TORCH_INTERNAL_ASSERT TORCH_CHECK

// The body of a template that is never instantiated is never parsed.
#define TORCH_LIBRARY(name, library) \
  template <class Library>           \
  void KW_JOIN(kw_library_, __COUNTER__)(Library & library)
#define TORCH_LIBRARY_FRAGMENT TORCH_LIBRARY
#define TORCH_LIBRARY_IMPL(name, key, library) TORCH_LIBRARY(name, library)
#define PYBIND11_MODULE TORCH_LIBRARY

namespace c10_npu {

struct NPUStream {
  aclrtStream stream(bool = true) const { return nullptr; }
  operator aclrtStream() const { return nullptr; }
  c10::Device device() const { return c10::kPrivateUse1; }
  void synchronize() const {}
};
inline NPUStream getCurrentNPUStream(int = 0) { return {}; }
inline aclError GetDevice(int* index) { return *index = 0; }
inline void set_device(int) {}

}  // namespace c10_npu

namespace at_npu::native {

struct OpCommand {
  static void RunOpApi(const std::string&, const std::function<int()>& work, bool = false) { work(); }
  OpCommand& Name(const std::string&) { return *this; }
  OpCommand& SetCustomHandler(std::function<int()> work) { return handler = work, *this; }
  void Run() { handler(); }

  std::function<int()> handler;
};

}  // namespace at_npu::native

namespace kw_ {

template <class T>
struct Optional : std::false_type {
  using Value = T;
};
template <class T>
struct Optional<std::optional<T>> : std::true_type {
  using Value = T;
};

// A function's tensors become a definition's inputs, and its other parameters the attributes.
template <class T>
void declare(Definition& definition, const char* name) {
  using Value = typename Optional<T>::Value;
  using Kind = gert::Attribute::Kind;
  if constexpr (std::is_same_v<Value, at::Tensor>) {
    definition.inputs.push_back({name, Optional<T>::value});
  } else {
    const Kind kind = std::is_same_v<Value, bool>                      ? Kind::truth
                      : std::is_integral_v<Value>                      ? Kind::integer
                      : std::is_floating_point_v<Value>                ? Kind::real
                      : std::is_convertible_v<Value, std::string_view> ? Kind::text
                                                                       : Kind::list;
    definition.attributes.push_back({name, kind, true, Optional<T>::value, kind == Kind::integer, 1});
  }
}

struct Arguments {
  template <class T>
  T next() {
    using Value = typename Optional<T>::Value;
    if constexpr (std::is_same_v<Value, at::Tensor>) {
      const gert::Tensor& input = node.inputs[inputs++];
      if (input.is_absent) return {};
      at::Tensor tensor(input.shape.GetDims(), {at::ScalarType(input.type), at::kPrivateUse1});
      tensor.stand_for(inputs - 1);
      return tensor;
    } else {
      const gert::Attribute& attribute = node.attributes.all[attributes++];
      if (attribute.is_absent) return {};
      if constexpr (std::is_integral_v<Value>)
        return Value(attribute.integer);
      else if constexpr (std::is_floating_point_v<Value>)
        return Value(attribute.real);
      else if constexpr (std::is_convertible_v<Value, std::string_view>)
        return Value(attribute.text.c_str());
      else if constexpr (std::is_convertible_v<std::vector<int64_t>, Value>)
        return Value(attribute.list.items);
      else
        throw std::invalid_argument("no value can be made for the parameter " + attribute.name);
    }
  }

  const gert::Node& node;
  size_t inputs = 0, attributes = 0;
};

template <class Result, class... Parameters>
int export_function(Result (*function)(Parameters...), const char* name,
                    std::array<const char*, sizeof...(Parameters)> names) {
  Definition& definition = kw_host()->definition(name);
  size_t i = 0;
  (declare<std::decay_t<Parameters>>(definition, names[i++]), ...);
  definition.call = [function](const gert::Node& node) {
    Arguments all{node};
    std::tuple<std::decay_t<Parameters>...> arguments{all.next<std::decay_t<Parameters>>()...};
    std::apply(function, arguments);
  };
  return 0;
}

}  // namespace kw_

#define KW_EXPORT(function, name, ...) \
  static const int KW_JOIN(kw_export_, __COUNTER__) = kw_::export_function(&function, name, {__VA_ARGS__})
