// Stands for nvml.h: the questions that programs ask of NVML about the GPU that they run on.
//
// HIP says what a GPU is, and the amdgpu driver's files under /sys say how it is doing. So the GPUs are those
// that HIP sees, in its order. A sensor that the GPU lacks is NVML_ERROR_NOT_SUPPORTED, as on NVIDIA's.
#pragma once

#ifdef __NVCC__
#include <nvml.h>
#else

#include <glob.h>
#include <stdint.h>
#include <stdio.h>

#include "runtime.h"

#ifndef KERNWRIGHT_PCI_DEVICES
#define KERNWRIGHT_PCI_DEVICES "/sys/bus/pci/devices"
#endif

#define NVML_DEVICE_NAME_BUFFER_SIZE 64
#define NVML_DEVICE_NAME_V2_BUFFER_SIZE 96
#define NVML_DEVICE_PCI_BUS_ID_BUFFER_SIZE 32
#define NVML_DEVICE_UUID_BUFFER_SIZE 80
#define NVML_DEVICE_UUID_V2_BUFFER_SIZE 96
#define NVML_SYSTEM_DRIVER_VERSION_BUFFER_SIZE 80
#define nvmlClocksThrottleReasonSwPowerCap 0x04LL
#define nvmlClocksThrottleReasonSwThermalSlowdown 0x20LL
#define nvmlClocksThrottleReasonHwThermalSlowdown 0x40LL
#define nvmlClocksThrottleReasonHwPowerBrakeSlowdown 0x80LL

#define nvmlInit_v2 nvmlInit
#define nvmlDeviceGetCount_v2 nvmlDeviceGetCount
#define nvmlDeviceGetHandleByIndex_v2 nvmlDeviceGetHandleByIndex
#define nvmlDeviceGetHandleByPciBusId_v2 nvmlDeviceGetHandleByPciBusId
#define nvmlDeviceGetPciInfo_v3 nvmlDeviceGetPciInfo
#define nvmlDeviceGetEnforcedPowerLimit nvmlDeviceGetPowerManagementLimit

typedef enum {
  NVML_SUCCESS = 0,
  NVML_ERROR_UNINITIALIZED = 1,
  NVML_ERROR_INVALID_ARGUMENT = 2,
  NVML_ERROR_NOT_SUPPORTED = 3,
  NVML_ERROR_NO_PERMISSION = 4,
  NVML_ERROR_NOT_FOUND = 6,
  NVML_ERROR_INSUFFICIENT_SIZE = 7,
  NVML_ERROR_DRIVER_NOT_LOADED = 9,
  NVML_ERROR_GPU_IS_LOST = 15,
  NVML_ERROR_UNKNOWN = 999
} nvmlReturn_t;
typedef enum { NVML_CLOCK_GRAPHICS, NVML_CLOCK_SM, NVML_CLOCK_MEM, NVML_CLOCK_VIDEO } nvmlClockType_t;
typedef enum { NVML_TEMPERATURE_GPU } nvmlTemperatureSensors_t;
typedef enum {
  NVML_TEMPERATURE_THRESHOLD_SHUTDOWN,
  NVML_TEMPERATURE_THRESHOLD_SLOWDOWN
} nvmlTemperatureThresholds_t;

typedef struct nvmlDevice_st* nvmlDevice_t;  // HIP's number of the GPU, plus one.
typedef struct {
  unsigned long long total, free, used;
} nvmlMemory_t;
typedef struct {
  unsigned gpu, memory;
} nvmlUtilization_t;
typedef struct {
  char busIdLegacy[16];
  unsigned domain, bus, device, pciDeviceId, pciSubSystemId;
  char busId[NVML_DEVICE_PCI_BUS_ID_BUFFER_SIZE];
} nvmlPciInfo_t;

static inline int kwrNvmlNumber(nvmlDevice_t device) { return (int)(intptr_t)device - 1; }

static inline nvmlReturn_t kwrNvmlStatus(hipError_t status) {
  return status == hipSuccess ? NVML_SUCCESS : NVML_ERROR_INVALID_ARGUMENT;
}

static inline nvmlReturn_t kwrNvmlFitted(int length, unsigned room) {
  return length >= 0 && (unsigned)length < room ? NVML_SUCCESS : NVML_ERROR_INSUFFICIENT_SIZE;
}

// The number in the first of the GPU's files that match `pattern`, in units of `unit`.
static inline nvmlReturn_t kwrNvmlRead(nvmlDevice_t device, const char* pattern, long long unit,
                                       unsigned* value) {
  char address[NVML_DEVICE_PCI_BUS_ID_BUFFER_SIZE];
  if (!value || hipDeviceGetPCIBusId(address, sizeof address, kwrNvmlNumber(device)) != hipSuccess)
    return NVML_ERROR_INVALID_ARGUMENT;
  char path[512];
  snprintf(path, sizeof path, "%s/%s/%s", KERNWRIGHT_PCI_DEVICES, address, pattern);
  glob_t found;
  if (glob(path, 0, NULL, &found) != 0)  // NOLINT(modernize-use-nullptr): C includes this too.
    return NVML_ERROR_NOT_SUPPORTED;
  FILE* const file = fopen(found.gl_pathv[0], "r");
  globfree(&found);
  long long number = 0;
  // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): the kernel's numbers fit.
  const int is_read = file && fscanf(file, "%lli", &number) == 1;
  if (file) fclose(file);
  if (is_read) *value = (unsigned)(number / unit);
  return is_read ? NVML_SUCCESS : NVML_ERROR_NOT_SUPPORTED;
}

static inline const char* nvmlErrorString(nvmlReturn_t status) {
  return status == NVML_SUCCESS                   ? "Success"
         : status == NVML_ERROR_INVALID_ARGUMENT  ? "Invalid Argument"
         : status == NVML_ERROR_NOT_SUPPORTED     ? "Not Supported"
         : status == NVML_ERROR_NOT_FOUND         ? "Not Found"
         : status == NVML_ERROR_INSUFFICIENT_SIZE ? "Insufficient Size"
         : status == NVML_ERROR_DRIVER_NOT_LOADED ? "Driver Not Loaded"
                                                  : "Unknown Error";
}

static inline nvmlReturn_t nvmlDeviceGetCount(unsigned* count) {
  int found = 0;
  if (hipGetDeviceCount(&found) != hipSuccess) return NVML_ERROR_DRIVER_NOT_LOADED;
  *count = (unsigned)found;
  return NVML_SUCCESS;
}
static inline nvmlReturn_t nvmlInit(void) {
  unsigned count;
  return nvmlDeviceGetCount(&count);
}
static inline nvmlReturn_t nvmlShutdown(void) { return NVML_SUCCESS; }

// HIP's, as "7.2".
static inline nvmlReturn_t nvmlSystemGetDriverVersion(char* text, unsigned room) {
  int version = 0;
  if (hipDriverGetVersion(&version) != hipSuccess) return NVML_ERROR_DRIVER_NOT_LOADED;
  return kwrNvmlFitted(snprintf(text, room, "%d.%d", version / 10000000, version / 100000 % 100), room);
}
static inline nvmlReturn_t nvmlSystemGetCudaDriverVersion(int* version) {
  *version = KERNWRIGHT_CUDA_VERSION;
  return NVML_SUCCESS;
}

static inline nvmlReturn_t nvmlDeviceGetHandleByIndex(unsigned index, nvmlDevice_t* device) {
  unsigned count = 0;
  if (nvmlDeviceGetCount(&count) != NVML_SUCCESS || index >= count) return NVML_ERROR_INVALID_ARGUMENT;
  *device = (nvmlDevice_t)(intptr_t)(index + 1);
  return NVML_SUCCESS;
}
static inline nvmlReturn_t nvmlDeviceGetIndex(nvmlDevice_t device, unsigned* index) {
  *index = (unsigned)kwrNvmlNumber(device);
  return device ? NVML_SUCCESS : NVML_ERROR_INVALID_ARGUMENT;
}

static inline nvmlReturn_t nvmlDeviceGetPciInfo(nvmlDevice_t device, nvmlPciInfo_t* pci) {
  struct hipDeviceProp_t is;
  if (hipGetDeviceProperties(&is, kwrNvmlNumber(device)) != hipSuccess) return NVML_ERROR_INVALID_ARGUMENT;
  pci->domain = (unsigned)is.pciDomainID;
  pci->bus = (unsigned)is.pciBusID & 0xff;
  pci->device = (unsigned)is.pciDeviceID & 0xff;
  snprintf(pci->busId, sizeof pci->busId, "%08X:%02X:%02X.0", pci->domain, pci->bus, pci->device);
  snprintf(pci->busIdLegacy, sizeof pci->busIdLegacy, "%04X:%02X:%02X.0", pci->domain & 0xffff, pci->bus,
           pci->device);
  unsigned ids[4] = {0, 0, 0, 0};
  const char* const files[] = {"device", "vendor", "subsystem_device", "subsystem_vendor"};
  for (int i = 0; i < 4; ++i) kwrNvmlRead(device, files[i], 1, &ids[i]);
  pci->pciDeviceId = ids[0] << 16 | ids[1];
  pci->pciSubSystemId = ids[2] << 16 | ids[3];
  return NVML_SUCCESS;
}
static inline nvmlReturn_t nvmlDeviceGetHandleByPciBusId(const char* address, nvmlDevice_t* device) {
  unsigned domain, bus, slot;
  // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): the count of fields is checked.
  if (sscanf(address, "%x:%x:%x", &domain, &bus, &slot) != 3) return NVML_ERROR_INVALID_ARGUMENT;
  nvmlPciInfo_t pci;
  for (unsigned i = 0; nvmlDeviceGetHandleByIndex(i, device) == NVML_SUCCESS; ++i) {
    if (nvmlDeviceGetPciInfo(*device, &pci) == NVML_SUCCESS && pci.domain == domain && pci.bus == bus &&
        pci.device == slot)
      return NVML_SUCCESS;
  }
  return NVML_ERROR_NOT_FOUND;
}

static inline nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char* name, unsigned room) {
  struct hipDeviceProp_t is;
  if (hipGetDeviceProperties(&is, kwrNvmlNumber(device)) != hipSuccess) return NVML_ERROR_INVALID_ARGUMENT;
  return kwrNvmlFitted(snprintf(name, room, "%s", is.name), room);
}
static inline nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char* text, unsigned room) {
  hipUUID uuid;  // HIP's holds 16 hexadecimal digits.
  if (hipDeviceGetUuid(&uuid, kwrNvmlNumber(device)) != hipSuccess) return NVML_ERROR_INVALID_ARGUMENT;
  return kwrNvmlFitted(snprintf(text, room, "GPU-%.16s", uuid.bytes), room);
}
static inline nvmlReturn_t nvmlDeviceGetCudaComputeCapability(nvmlDevice_t device, int* major, int* minor) {
  *major = KERNWRIGHT_PORTED_ARCH / 100;
  *minor = KERNWRIGHT_PORTED_ARCH / 10 % 10;
  return device ? NVML_SUCCESS : NVML_ERROR_INVALID_ARGUMENT;
}

static inline nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t* memory) {
  int current = 0;
  size_t unused = 0, total = 0;
  if (hipGetDevice(&current) != hipSuccess || hipSetDevice(kwrNvmlNumber(device)) != hipSuccess)
    return NVML_ERROR_INVALID_ARGUMENT;
  const hipError_t status = hipMemGetInfo(&unused, &total);
  memory->total = total;
  memory->free = unused;
  memory->used = total - unused;
  return hipSetDevice(current) == hipSuccess ? kwrNvmlStatus(status) : NVML_ERROR_UNKNOWN;
}

static inline nvmlReturn_t nvmlDeviceGetMaxClockInfo(nvmlDevice_t device, nvmlClockType_t clock,
                                                     unsigned* mhz) {
  if (clock == NVML_CLOCK_VIDEO) return NVML_ERROR_NOT_SUPPORTED;
  int khz = 0;
  const hipError_t status = hipDeviceGetAttribute(
      &khz, clock == NVML_CLOCK_MEM ? hipDeviceAttributeMemoryClockRate : hipDeviceAttributeClockRate,
      kwrNvmlNumber(device));
  *mhz = (unsigned)khz / 1000;
  return kwrNvmlStatus(status);
}
// Every NVIDIA GPU answers this, so programs stop if it fails. With no sensor, it is the highest clock.
static inline nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t device, nvmlClockType_t clock, unsigned* mhz) {
  const char* const sensor = clock == NVML_CLOCK_MEM ? "hwmon/*/freq2_input" : "hwmon/*/freq1_input";
  if (clock != NVML_CLOCK_VIDEO && kwrNvmlRead(device, sensor, 1000000, mhz) == NVML_SUCCESS)
    return NVML_SUCCESS;
  return nvmlDeviceGetMaxClockInfo(device, clock, mhz);
}

// The first sensor is at the die's edge. An MI300 has only the second, at its hottest spot.
static inline nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t device, nvmlTemperatureSensors_t sensor,
                                                    unsigned* celsius) {
  (void)sensor;
  return kwrNvmlRead(device, "hwmon/*/temp[12]_input", 1000, celsius);
}
static inline nvmlReturn_t nvmlDeviceGetTemperatureThreshold(nvmlDevice_t device,
                                                             nvmlTemperatureThresholds_t which,
                                                             unsigned* celsius) {
  const int shuts_down = which == NVML_TEMPERATURE_THRESHOLD_SHUTDOWN;
  return kwrNvmlRead(device, shuts_down ? "hwmon/*/temp[12]_emergency" : "hwmon/*/temp[12]_crit", 1000,
                     celsius);
}

// power1_average or power1_input, whichever the GPU has.
static inline nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t device, unsigned* milliwatts) {
  return kwrNvmlRead(device, "hwmon/*/power1_[ai]*", 1000, milliwatts);
}
static inline nvmlReturn_t nvmlDeviceGetPowerManagementLimit(nvmlDevice_t device, unsigned* milliwatts) {
  return kwrNvmlRead(device, "hwmon/*/power1_cap", 1000, milliwatts);
}

static inline nvmlReturn_t nvmlDeviceGetFanSpeed(nvmlDevice_t device, unsigned* percent) {
  const nvmlReturn_t status = kwrNvmlRead(device, "hwmon/*/pwm1", 1, percent);
  if (status == NVML_SUCCESS) *percent = *percent * 100 / 255;
  return status;
}
static inline nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t* busy) {
  const nvmlReturn_t status = kwrNvmlRead(device, "gpu_busy_percent", 1, &busy->gpu);
  return status == NVML_SUCCESS ? kwrNvmlRead(device, "mem_busy_percent", 1, &busy->memory) : status;
}

static inline nvmlReturn_t kwrNvmlUnsupported(nvmlDevice_t device, unsigned long long* value) {
  (void)device;
  *value = 0;
  return NVML_ERROR_NOT_SUPPORTED;
}
#define nvmlDeviceGetCurrentClocksThrottleReasons kwrNvmlUnsupported
#define nvmlDeviceGetTotalEnergyConsumption kwrNvmlUnsupported

#endif
