// Compiles fmt once, for a program that must run where libfmt is not installed. Debian ships no static one.
#include <fmt/format-inl.h>

namespace fmt::detail {

// The templates that fmt's headers declare `extern`.
template thousands_sep_result<char> thousands_sep_impl(locale_ref);
template char decimal_point_impl(locale_ref);
template void buffer<char>::append(const char*, const char*);
template void vformat_to(buffer<char>&, string_view, basic_format_args<format_context>, locale_ref);

}  // namespace fmt::detail
