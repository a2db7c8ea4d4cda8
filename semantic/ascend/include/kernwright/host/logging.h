// Errors go to standard error, whose first line is shown as the reason why a tiling refused a shape. The rest
// is dropped. Many projects define these macros again, on top of the same few functions.
#pragma once

#include <cstdio>
#include <string>

#include "kernwright/host/context.h"

namespace kw_ {

inline const char* printable(const std::string& text) { return text.c_str(); }
template <class T, std::enable_if_t<std::is_scalar_v<T>, int> = 0>
T printable(T value) {
  return value;
}

// The search for shapes stops watching here, before a message's arguments are worked out.
inline int start_complaint(bool is_an_error = true) { return kw_host()->has_complained |= is_an_error, 0; }

template <class Format, class... Values>
int complain(const Format& format, const Values&... values) {
  std::fprintf(stderr, printable(format), printable(values)...);
  return std::fputc('\n', stderr);
}

}  // namespace kw_

enum { DLOG_DEBUG, DLOG_INFO, DLOG_WARN, DLOG_ERROR, DLOG_EVENT = 16, DLOG_TYPE_DEBUG = 0, OP = 63 };

inline int AlogCheckDebugLevel(int, int level) { return kw_::start_complaint(level == DLOG_ERROR); }
inline int CheckLogLevel(int, int level) { return kw_::start_complaint(level == DLOG_ERROR); }
extern "C" inline void DlogRecord(int32_t, int32_t, const char*, ...) {}
#define KW_COMPLAIN(...) (kw_::start_complaint(), kw_::complain(__VA_ARGS__))
#define AlogRecord(...) 0
#define REPORT_INNER_ERR_MSG(code, ...) KW_COMPLAIN(__VA_ARGS__)
#define REPORT_INNER_ERROR REPORT_INNER_ERR_MSG
#define REPORT_CALL_ERROR REPORT_INNER_ERR_MSG
#define D_OP_LOGE OP_LOGE
#define OpLogErrSub(module, level, name, ...) KW_COMPLAIN(__VA_ARGS__)
#define OpLogSub(...)
#define D_OP_LOGD(...)
#define D_OP_LOGI(...)
#define D_OP_LOGW(...)
#define likely(condition) (!!(condition))
#define unlikely(condition) (!!(condition))
// Builds define this on the command line.
#define OPS_UTILS_LOG_SUB_MOD_NAME "OP_TILING"

#define OP_LOGD(...)
#define OP_LOGI(...)
#define OP_LOGW(...)
#define OP_LOGE(name, ...) KW_COMPLAIN(__VA_ARGS__)
#define OP_LOGE_WITHOUT_REPORT OP_LOGE
#define OP_CHECK_IF(condition, log, leave) \
  do {                                     \
    if (condition) {                       \
      log;                                 \
      leave;                               \
    }                                      \
  } while (0)
#define OP_CHECK_NULL_WITH_CONTEXT(context, pointer) \
  OP_CHECK_IF((pointer) == nullptr, KW_COMPLAIN("%s is null", #pointer), return ge::GRAPH_FAILED)

#define KW_INVALID(name, ...) KW_COMPLAIN("it is not valid: %s", #__VA_ARGS__)
#define OP_LOGE_WITH_INVALID_INPUT KW_INVALID
#define OP_LOGE_WITH_INVALID_INPUT_DTYPE KW_INVALID
#define OP_LOGE_WITH_INVALID_INPUT_FORMAT KW_INVALID
#define OP_LOGE_WITH_INVALID_INPUT_SHAPE KW_INVALID
#define OP_LOGE_WITH_INVALID_ATTR KW_INVALID
#define OP_LOGE_WITH_INVALID_ATTR_SIZE KW_INVALID
#define OP_LOGE_FOR_INVALID_CONFIG KW_INVALID
#define OP_LOGE_FOR_INVALID_CONFIG_WITH_REASON KW_INVALID
#define OP_LOGE_FOR_INVALID_CONFIGS_WITH_REASON KW_INVALID
#define OP_LOGE_FOR_INVALID_FORMAT_WITH_REASON KW_INVALID
#define OP_LOGE_FOR_INVALID_LISTSIZE KW_INVALID
#define OP_LOGE_FOR_INVALID_LISTSIZE_WITH_REASON KW_INVALID
#define OP_LOGE_FOR_INVALID_ARGUMENT_WITH_REASON KW_INVALID
#define OP_LOGE_WITH_INVALID_INPUT_SHAPESIZE KW_INVALID
#define OP_LOGE_FOR_INVALID_STRIDE KW_INVALID
#define OP_LOGE_FOR_INVALID_TENSORNUM KW_INVALID
#define OP_LOGE_FOR_INVALID_TENSORNUMS_WITH_REASON KW_INVALID
#define OP_LOGE_FOR_INVALID_DTYPE KW_INVALID
#define OP_LOGE_FOR_INVALID_DTYPE_WITH_REASON KW_INVALID
#define OP_LOGE_FOR_INVALID_DTYPES_WITH_REASON KW_INVALID
#define OP_LOGE_FOR_INVALID_FORMAT KW_INVALID
#define OP_LOGE_FOR_INVALID_FORMATS_WITH_REASON KW_INVALID
#define OP_LOGE_FOR_INVALID_SHAPE KW_INVALID
#define OP_LOGE_FOR_INVALID_SHAPE_WITH_REASON KW_INVALID
#define OP_LOGE_FOR_INVALID_SHAPES_WITH_REASON KW_INVALID
#define OP_LOGE_FOR_INVALID_SHAPEDIM KW_INVALID
#define OP_LOGE_FOR_INVALID_SHAPEDIM_WITH_REASON KW_INVALID
#define OP_LOGE_FOR_INVALID_SHAPEDIMS_WITH_REASON KW_INVALID
#define OP_LOGE_FOR_INVALID_SHAPESIZE KW_INVALID
#define OP_LOGE_FOR_INVALID_SHAPESIZE_WITH_REASON KW_INVALID
#define OP_LOGE_FOR_INVALID_SHAPESIZES_WITH_REASON KW_INVALID
#define OP_LOGE_FOR_INVALID_VALUE KW_INVALID
#define OP_LOGE_FOR_INVALID_VALUE_WITH_REASON KW_INVALID
#define OP_LOGE_FOR_INVALID_VALUES_WITH_REASON KW_INVALID
