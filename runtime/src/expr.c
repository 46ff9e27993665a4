//===- expr.c - Integer expressions of named dimensions -------------------===//

#include "expr.h"

#include "fields.h"

#include <inttypes.h>
#include <string.h>

static const struct {
  const char *name;
  const char *infix;
} operators[] = {[EXPR_ADD] = {"add", "+"},
                 [EXPR_MUL] = {"mul", "*"},
                 [EXPR_FLOORDIV] = {"floordiv", "floordiv"},
                 [EXPR_CEILDIV] = {"ceildiv", "ceildiv"},
                 [EXPR_MOD] = {"mod", "mod"}};

int twi_find_dim(const DimNames *dims, const char *name) {
  for (int i = 0; i < dims->count; ++i)
    if (strcmp(dims->names[i], name) == 0)
      return i;
  return -1;
}

tw_status twi_expr_read(Arena *arena, const Json *json, const DimNames *dims,
                        Expr *out) {
  if (json->kind == JSON_INTEGER) {
    *out = (Expr){.kind = EXPR_CONSTANT, .value = json->integer};
    return TW_OK;
  }
  if (json->kind == JSON_STRING) {
    *out = (Expr){.kind = EXPR_DIM, .value = twi_find_dim(dims, json->string)};
    if (out->value < 0)
      return TWI_MALFORMED("'%s' is not a dimension", json->string);
    return TW_OK;
  }
  const Json *op = json->first;
  if (json->kind != JSON_ARRAY || json->count != 3 || op->kind != JSON_STRING)
    return TWI_MALFORMED(
        "an expression must be an integer, a dimension or [OP, A, B]");
  for (out->kind = EXPR_ADD; strcmp(operators[out->kind].name, op->string) != 0;
       ++out->kind)
    if (out->kind == EXPR_MOD)
      return TWI_MALFORMED("'%s' is not an operator", op->string);
  out->operands = twi_arena_alloc(arena, 2, sizeof(Expr));
  if (!out->operands)
    return TWI_OUT_OF_MEMORY();
  TWI_TRY(twi_expr_read(arena, op->next, dims, &out->operands[0]));
  return twi_expr_read(arena, op->next->next, dims, &out->operands[1]);
}

tw_status twi_expr_evaluate(const Expr *expr, const int64_t *dims,
                            int64_t *out) {
  if (!expr->operands) {
    *out = expr->kind == EXPR_DIM ? dims[expr->value] : expr->value;
    return TW_OK;
  }
  int64_t a;
  int64_t b;
  TWI_TRY(twi_expr_evaluate(&expr->operands[0], dims, &a));
  TWI_TRY(twi_expr_evaluate(&expr->operands[1], dims, &b));
  const char *fault = NULL;
  if (expr->kind == EXPR_ADD || expr->kind == EXPR_MUL) {
    if (expr->kind == EXPR_ADD ? __builtin_add_overflow(a, b, out)
                               : __builtin_mul_overflow(a, b, out))
      fault = "overflows 64 bits";
  } else if (b <= 0) {
    fault = "needs a positive divisor";
  } else if (expr->kind == EXPR_FLOORDIV) {
    *out = a / b - (a % b < 0);
  } else if (expr->kind == EXPR_CEILDIV) {
    *out = a / b + (a % b > 0);
  } else {
    *out = a % b + (a % b < 0 ? b : 0);
  }
  if (fault)
    return TWI_FAIL(TW_INVALID_ARGUMENT, "%" PRId64 " %s %" PRId64 " %s", a,
                    operators[expr->kind].infix, b, fault);
  return TW_OK;
}

static void append_operand(const Expr *operand, const DimNames *dims) {
  twi_error_append("%s", operand->operands ? "(" : "");
  twi_error_append_expr(operand, dims);
  twi_error_append("%s", operand->operands ? ")" : "");
}

void twi_error_append_expr(const Expr *expr, const DimNames *dims) {
  if (expr->operands) {
    append_operand(&expr->operands[0], dims);
    twi_error_append(" %s ", operators[expr->kind].infix);
    append_operand(&expr->operands[1], dims);
  } else if (expr->kind == EXPR_DIM) {
    twi_error_append("%s", dims->names[expr->value]);
  } else {
    twi_error_append("%" PRId64, expr->value);
  }
}
