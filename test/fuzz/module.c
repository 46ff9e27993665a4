//===- module.c - Fuzz the runtime with modules ---------------------------===//
// An input is a module or, if it starts with a brace, a manifest to put in one,
// since few changes would pass the checksum. A module that opens is launched on
// the fake driver, because the launch trusts what the manifest's reader let by.

#include "module.h"
#include "fuzz.h"

#include <string.h>
#include <zlib.h>

void fake_clear_log(void);

/// The fake driver's code for an entry named k.
static const char payload[] = "PTX k\177ELF k";

static void fill_argument(const Argument *formal, const int64_t *dims,
                          uintptr_t address, bool transposed, tw_arg *out) {
  *out = (tw_arg){.kind = formal->rank ? TW_ARG_TENSOR : TW_ARG_INTEGER};
  if (!formal->rank)
    return;
  tw_tensor *tensor = &out->as.tensor;
  *tensor = (tw_tensor){
      .data = (void *)address, .dtype = formal->dtype, .rank = formal->rank};
  uint64_t stride = 1;
  for (int i = 0; i < formal->rank; ++i) {
    int axis = transposed ? i : formal->rank - 1 - i;
    (void)twi_expr_evaluate(&formal->shape[axis], dims, &tensor->sizes[axis]);
    tensor->strides[axis] = (int64_t)stride;
    stride *= tensor->sizes[axis];
  }
}

static void launch(const tw_kernel *kernel, const Manifest *m, uint32_t bits) {
  static const int64_t sizes[] = {0, 1, 64, 77, 256, 512, 4096, 1LL << 33};
  int64_t dims[MAX_DIMS];
  for (int i = 0; i < m->dims.count; ++i)
    dims[i] = sizes[bits >> (i % 8 * 3) & 7];
  tw_arg args[MAX_ARGUMENTS];
  for (int i = 0; i < m->argument_count; ++i)
    fill_argument(&m->arguments[i], dims, (uintptr_t)(i + 1) << 44,
                  bits >> (24 + i % 6) & 1, &args[i]);
  tw_launch_options options = {.struct_size = sizeof options,
                               .sm_budget = bits >> 30,
                               .workspace = (void *)4096,
                               .workspace_bytes = 1 << 30};
  (void)tw_kernel_launch(kernel, args, m->argument_count, &options);
}

static void try_module(const uint8_t *image, size_t size) {
  tw_module *module;
  tw_status status = tw_module_open(image, size, &module);
  REQUIRE((status == TW_OK) == (module != NULL));
  if (!module)
    return;
  fake_clear_log();
  tw_kernel *kernel;
  if (tw_kernel_load(module, 0, &kernel) == TW_OK) {
    note_accepted();
    launch(kernel, &module->manifest, crc32_z(0, image, size));
    tw_kernel_release(kernel);
  }
  tw_module_release(module);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size == 0 || data[0] != '{') {
    try_module(data, size);
    return 0;
  }
  struct {
    char magic[8];
    uint32_t version, checksum;
    uint64_t manifest_size, payload_size;
  } header = {"TWMODULE", 1, 0, size, sizeof payload};
  size_t total = sizeof header + size + sizeof payload;
  uint8_t *image = malloc(total);
  REQUIRE(image);
  memcpy(image, &header, sizeof header);
  memcpy(image + sizeof header, data, size);
  memcpy(image + sizeof header + size, payload, sizeof payload);
  header.checksum = crc32_z(0, image + 16, total - 16);
  memcpy(image, &header, sizeof header);
  try_module(image, total);
  free(image);
  return 0;
}
