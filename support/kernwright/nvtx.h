// The parts of NVTX that ROCTX lacks. A range or a mark keeps its text; colours, categories, domains
// and the names of streams are dropped.
#pragma once

#include <roctracer/roctx.h>
#include <stdint.h>

enum { KWR_NVTX_VERSION = 3, KWR_NVTX_COLOR_ARGB = 1, KWR_NVTX_MESSAGE_TYPE_ASCII = 1 };

typedef struct kwrNvtxEventAttributes_t {
  uint16_t version;
  uint16_t size;
  uint32_t category;
  int32_t colorType;
  uint32_t color;
  int32_t messageType;
  struct {
    const char* ascii;
  } message;
} kwrNvtxEventAttributes_t;

#define KWR_NVTX_EVENT_ATTRIB_STRUCT_SIZE ((uint16_t)sizeof(kwrNvtxEventAttributes_t))

static inline const char* kwrNvtxText(const kwrNvtxEventAttributes_t* event) {
  return event->messageType == KWR_NVTX_MESSAGE_TYPE_ASCII ? event->message.ascii : "";
}
static inline void kwrNvtxMarkEx(const kwrNvtxEventAttributes_t* event) { roctxMarkA(kwrNvtxText(event)); }
static inline int kwrNvtxRangePushEx(const kwrNvtxEventAttributes_t* event) {
  return roctxRangePushA(kwrNvtxText(event));
}
static inline uint64_t kwrNvtxRangeStartEx(const kwrNvtxEventAttributes_t* event) {
  return roctxRangeStartA(kwrNvtxText(event));
}

#define kwrNvtxNameCudaStreamA(stream, name) ((void)(stream), (void)(name))
#define kwrNvtxNameCudaEventA(event, name) ((void)(event), (void)(name))
#define kwrNvtxNameCudaDeviceA(device, name) ((void)(device), (void)(name))
#define kwrNvtxNameOsThreadA(thread, name) ((void)(thread), (void)(name))
#define kwrNvtxNameCategoryA(category, name) ((void)(category), (void)(name))
