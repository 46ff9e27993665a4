//===- json.c - A strict JSON parser --------------------------------------===//
// No rule accepts a zero byte, so the terminator stops every scan.

#include "json.h"

#include <stdbool.h>
#include <string.h>

typedef struct Parser {
  Arena *arena;
  const char *start;
  const char *at;
  /// Where the next decoded byte goes. Decoding never lengthens a string.
  char *decoded;
} Parser;

static tw_status expected(const Parser *p, const char *what) {
  return TWI_FAIL(TW_INVALID_MODULE, "not JSON: expected %s at byte %td", what,
                  p->at - p->start);
}

static bool take(Parser *p, const char *token) {
  size_t length = strlen(token);
  if (strncmp(p->at, token, length) != 0)
    return false;
  p->at += length;
  return true;
}

static void skip_space(Parser *p) { p->at += strspn(p->at, " \t\r\n"); }

static tw_status skip_digits(Parser *p) {
  size_t length = strspn(p->at, "0123456789");
  p->at += length;
  return length ? TW_OK : expected(p, "a digit");
}

static tw_status parse_number(Parser *p, Json *out) {
  int sign = take(p, "-") ? -1 : 1;
  const char *digit = p->at;
  if (!take(p, "0"))
    TWI_TRY(skip_digits(p));
  out->kind = JSON_INTEGER;
  for (; digit < p->at; ++digit)
    if (__builtin_mul_overflow(out->integer, 10, &out->integer) ||
        __builtin_add_overflow(out->integer, sign * (*digit - '0'),
                               &out->integer))
      out->kind = JSON_OTHER_NUMBER;
  if (take(p, ".")) {
    out->kind = JSON_OTHER_NUMBER;
    TWI_TRY(skip_digits(p));
  }
  if (take(p, "e") || take(p, "E")) {
    out->kind = JSON_OTHER_NUMBER;
    p->at += *p->at == '+' || *p->at == '-';
    TWI_TRY(skip_digits(p));
  }
  return TW_OK;
}

static bool is_scalar_value(uint32_t code) {
  return code <= 0x10FFFF && (code < 0xD800 || code > 0xDFFF);
}

static bool take_hex4(Parser *p, uint32_t *out) {
  *out = 0;
  for (int i = 0; i < 4; ++i, ++p->at) {
    char c = *p->at;
    if (!c || !strchr("0123456789abcdefABCDEF", c))
      return false;
    *out = *out * 16 + (c <= '9' ? c - '0' : (c | 0x20) - 'a' + 10);
  }
  return true;
}

/// Reads what follows a backslash.
static bool take_escape(Parser *p, uint32_t *code) {
  static const char letters[] = "\"\\/bfnrt";
  const char *letter = *p->at ? strchr(letters, *p->at) : NULL;
  if (letter) {
    ++p->at;
    *code = (unsigned char)"\"\\/\b\f\n\r\t"[letter - letters];
    return true;
  }
  if (!take(p, "u") || !take_hex4(p, code))
    return false;
  if (*code >= 0xD800 && *code < 0xDC00) {
    uint32_t low;
    if (!take(p, "\\u") || !take_hex4(p, &low) || low < 0xDC00 || low > 0xDFFF)
      return false;
    *code = 0x10000 + ((*code - 0xD800) << 10) + (low - 0xDC00);
  }
  return *code != 0 && is_scalar_value(*code);
}

static int utf8_tail_length(uint32_t code) {
  return (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
}

static bool take_utf8(Parser *p, uint32_t *code) {
  unsigned char lead = (unsigned char)*p->at;
  if (lead < 0x20 || (lead >= 0x80 && lead < 0xC0) || lead >= 0xF8)
    return false;
  int tail = (lead >= 0xC0) + (lead >= 0xE0) + (lead >= 0xF0);
  *code = tail ? lead & (0x3F >> tail) : lead;
  ++p->at;
  for (int i = 0; i < tail; ++i, ++p->at) {
    if ((*p->at & 0xC0) != 0x80)
      return false;
    *code = *code << 6 | (*p->at & 0x3F);
  }
  return utf8_tail_length(*code) == tail && is_scalar_value(*code);
}

static void put_utf8(Parser *p, uint32_t code) {
  static const unsigned char leads[] = {0, 0xC0, 0xE0, 0xF0};
  int tail = utf8_tail_length(code);
  *p->decoded++ = (char)(leads[tail] | code >> (6 * tail));
  while (tail--)
    *p->decoded++ = (char)(0x80 | (code >> (6 * tail) & 0x3F));
}

static tw_status parse_string(Parser *p, const char **out) {
  if (!take(p, "\""))
    return expected(p, "a string");
  *out = p->decoded;
  while (!take(p, "\"")) {
    uint32_t code;
    if (take(p, "\\")) {
      if (!take_escape(p, &code))
        return expected(p, "a valid escape");
    } else if (!take_utf8(p, &code)) {
      return expected(p, "UTF-8 text or a closing quote");
    }
    put_utf8(p, code);
  }
  *p->decoded++ = '\0';
  return TW_OK;
}

static tw_status parse_value(Parser *p, int depth, Json *out);

/// Reads what follows an opening bracket or brace.
static tw_status parse_children(Parser *p, int depth, JsonKind kind,
                                Json *out) {
  if (depth == MAX_JSON_DEPTH)
    return TWI_FAIL(TW_INVALID_MODULE, "nested deeper than the limit of %d",
                    MAX_JSON_DEPTH);
  out->kind = kind;
  const char *close = kind == JSON_OBJECT ? "}" : "]";
  skip_space(p);
  for (Json **link = &out->first; !take(p, close); link = &(*link)->next) {
    if (out->count++ && !take(p, ","))
      return expected(p, kind == JSON_OBJECT ? "',' or '}'" : "',' or ']'");
    *link = twi_arena_alloc(p->arena, 1, sizeof(Json));
    if (!*link)
      return TWI_OUT_OF_MEMORY();
    if (kind == JSON_OBJECT) {
      skip_space(p);
      TWI_TRY(parse_string(p, &(*link)->key));
      skip_space(p);
      if (!take(p, ":"))
        return expected(p, "':'");
    }
    TWI_TRY(parse_value(p, depth + 1, *link));
    skip_space(p);
  }
  return TW_OK;
}

static tw_status parse_value(Parser *p, int depth, Json *out) {
  skip_space(p);
  if (take(p, "{"))
    return parse_children(p, depth, JSON_OBJECT, out);
  if (take(p, "["))
    return parse_children(p, depth, JSON_ARRAY, out);
  if (*p->at == '"') {
    out->kind = JSON_STRING;
    return parse_string(p, &out->string);
  }
  if (*p->at == '-' || (*p->at >= '0' && *p->at <= '9'))
    return parse_number(p, out);
  if (take(p, "null"))
    return TW_OK;
  out->kind = JSON_BOOLEAN;
  out->integer = take(p, "true");
  return out->integer || take(p, "false") ? TW_OK : expected(p, "a value");
}

tw_status twi_json_parse(Arena *arena, const char *text, size_t size,
                         Json *root) {
  Parser p = {arena, text, text, twi_arena_alloc(arena, size + 1, 1)};
  if (!p.decoded)
    return TWI_OUT_OF_MEMORY();
  *root = (Json){.kind = JSON_NULL};
  TWI_TRY(parse_value(&p, 0, root));
  skip_space(&p);
  return p.at == text + size ? TW_OK : expected(&p, "the end");
}
