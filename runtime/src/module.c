//===- module.c - Open the .twm container ---------------------------------===//

#include "module.h"

#include "arguments.h"
#include "fields.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
  FORMAT_VERSION = 1,
  VERSION_OFFSET = 8,
  CHECKSUM_OFFSET = 12,
  MANIFEST_SIZE_OFFSET = 16,
  PAYLOAD_SIZE_OFFSET = 24,
  HEADER_SIZE = 32,
  MAX_MANIFEST_MIB = 4,
  MAX_MODULE_MIB = 1024
};

static uint64_t read_little_endian(const char *bytes, int size) {
  uint64_t value = 0;
  while (size--)
    value = value << 8 | (unsigned char)bytes[size];
  return value;
}

static uint32_t checksum(const char *bytes, size_t size) {
  uint32_t table[256];
  for (uint32_t i = 0; i < 256; ++i) {
    table[i] = i;
    for (int bit = 0; bit < 8; ++bit)
      table[i] = table[i] >> 1 ^ (table[i] & 1 ? 0xEDB88320 : 0);
  }
  uint32_t crc = UINT32_MAX;
  for (size_t i = 0; i < size; ++i)
    crc = crc >> 8 ^ table[(crc ^ (unsigned char)bytes[i]) & 0xFF];
  return ~crc;
}

static tw_status check_limit(const char *what, uint64_t size, int mib) {
  if (size > (uint64_t)mib << 20)
    return TWI_MALFORMED("the %s is larger than the limit of %d MiB", what,
                         mib);
  return TW_OK;
}

static tw_status check_container(const char *image, size_t size) {
  if (size == 0)
    return TWI_MALFORMED("the module is cut short: it is empty");
  if (memcmp(image, "TWMODULE",
             size < VERSION_OFFSET ? size : VERSION_OFFSET) != 0)
    return TWI_MALFORMED(
        "not a Tilewright module: it does not start with TWMODULE");
  if (size < HEADER_SIZE)
    return TWI_MALFORMED("the module is cut short: it has %zu bytes, and the "
                         "header alone takes %d",
                         size, HEADER_SIZE);
  unsigned version = (unsigned)read_little_endian(image + VERSION_OFFSET, 4);
  if (version != FORMAT_VERSION)
    return TWI_FAIL(
        TW_UNSUPPORTED,
        "the module has format version %u, but this runtime reads version %d",
        version, FORMAT_VERSION);

  uint64_t manifest_size = read_little_endian(image + MANIFEST_SIZE_OFFSET, 8);
  uint64_t payload_size = read_little_endian(image + PAYLOAD_SIZE_OFFSET, 8);
  TWI_TRY(check_limit("manifest", manifest_size, MAX_MANIFEST_MIB));
  TWI_TRY(check_limit("payload", payload_size, MAX_MODULE_MIB));
  size_t declared = HEADER_SIZE + manifest_size + payload_size;
  TWI_TRY(check_limit("module", declared, MAX_MODULE_MIB));
  if (size != declared)
    return TWI_MALFORMED(
        "the module is %s: it has %zu bytes, but its header says %zu",
        size < declared ? "cut short" : "too long", size, declared);
  if (checksum(image + MANIFEST_SIZE_OFFSET, size - MANIFEST_SIZE_OFFSET) !=
      read_little_endian(image + CHECKSUM_OFFSET, 4))
    return TWI_MALFORMED("the module is damaged: its checksum does not match");
  return TW_OK;
}

char *twi_copy_terminated(Arena *arena, const char *bytes, size_t size) {
  char *copy = twi_arena_alloc(arena, size + 1, 1);
  return copy ? memcpy(copy, bytes, size) : NULL;
}

static tw_status read_contents(tw_module *module, const char *image,
                               size_t size) {
  Arena *arena = &module->arena;
  module->manifest_size = read_little_endian(image + MANIFEST_SIZE_OFFSET, 8);
  size_t payload_offset = HEADER_SIZE + module->manifest_size;
  int payload_size = (int)(size - payload_offset);
  module->manifest_text =
      twi_copy_terminated(arena, image + HEADER_SIZE, module->manifest_size);
  module->payload =
      twi_copy_terminated(arena, image + payload_offset, payload_size);
  if (!module->manifest_text || !module->payload)
    return TWI_OUT_OF_MEMORY();

  Json json;
  TWI_TRY_IN(twi_json_parse(arena, module->manifest_text, module->manifest_size,
                            &json),
             "manifest: ");
  TWI_TRY_IN(twi_manifest_read(arena, &json, payload_size, &module->manifest),
             "manifest: ");
  Blob source = module->manifest.source;
  module->source =
      twi_copy_terminated(arena, module->payload + source.offset, source.size);
  return module->source ? TW_OK : TWI_OUT_OF_MEMORY();
}

tw_status tw_module_open(const void *image, size_t size, tw_module **out) {
  TWI_REQUIRE(out);
  *out = NULL;
  if (size)
    TWI_REQUIRE(image);
  TWI_TRY(check_container(image, size));
  tw_module *module = calloc(1, sizeof *module);
  if (!module)
    return TWI_OUT_OF_MEMORY();
  atomic_init(&module->references, 1);
  tw_status status = read_contents(module, image, size);
  if (status == TW_OK)
    *out = module;
  else
    tw_module_release(module);
  return status;
}

static tw_status io_error(void) {
  char reason[128] = "unknown error";
  strerror_r(errno, reason, sizeof reason);
  return TWI_FAIL(TW_IO_ERROR, "cannot read: %s", reason);
}

static tw_status open_descriptor(int file, Arena *scratch, tw_module **out) {
  struct stat info;
  if (file < 0 || fstat(file, &info) != 0)
    return io_error();
  if (!S_ISREG(info.st_mode))
    return TWI_FAIL(TW_IO_ERROR, "cannot read: not a regular file");
  size_t size = info.st_size;
  TWI_TRY(check_limit("module", size, MAX_MODULE_MIB));
  char *image = twi_arena_alloc(scratch, size, 1);
  if (!image)
    return TWI_OUT_OF_MEMORY();
  size_t filled = 0;
  while (filled < size) {
    ssize_t got = read(file, image + filled, size - filled);
    if (got == 0)
      break;
    if (got > 0)
      filled += got;
    else if (errno != EINTR)
      return io_error();
  }
  return tw_module_open(image, filled, out);
}

tw_status tw_module_open_file(const char *path, tw_module **out) {
  TWI_REQUIRE(out);
  *out = NULL;
  TWI_REQUIRE(path);
  // Without O_NONBLOCK, a named pipe would hang here and never be refused.
  int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  Arena scratch = {0};
  tw_status status = open_descriptor(file, &scratch, out);
  twi_arena_free(&scratch);
  if (file >= 0)
    close(file);
  TWI_TRY_IN(status, "%s: ", path);
  return TW_OK;
}

const char *tw_module_manifest(const tw_module *module, size_t *size) {
  if (size)
    *size = module ? module->manifest_size : 0;
  return module ? module->manifest_text : NULL;
}

const char *tw_module_source(const tw_module *module, size_t *size) {
  if (size)
    *size = module ? module->manifest.source.size : 0;
  return module ? module->source : NULL;
}

tw_status tw_module_bind(const tw_module *module, const tw_arg *args,
                         size_t count, int64_t *dims) {
  TWI_REQUIRE(module);
  if (count)
    TWI_REQUIRE(args);
  Binding binding;
  TWI_TRY(twi_bind(&module->manifest, args, count, &binding));
  if (dims)
    memcpy(dims, binding.dims, module->manifest.dims.count * sizeof *dims);
  return TW_OK;
}

void tw_module_release(tw_module *module) {
  if (!module || atomic_fetch_sub(&module->references, 1) > 1)
    return;
  twi_arena_free(&module->arena);
  free(module);
}
