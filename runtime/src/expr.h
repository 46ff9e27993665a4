//===- expr.h - Integer expressions of named dimensions -------------------===//

#ifndef TILEWRIGHT_RUNTIME_EXPR_H
#define TILEWRIGHT_RUNTIME_EXPR_H

#include "json.h"

enum { MAX_DIMS = TW_MAX_DIMS };

typedef struct DimNames {
  int count;
  const char *names[MAX_DIMS];
} DimNames;

typedef enum ExprKind {
  EXPR_CONSTANT,
  EXPR_DIM,
  EXPR_ADD,
  EXPR_MUL,
  EXPR_FLOORDIV,
  EXPR_CEILDIV,
  EXPR_MOD
} ExprKind;

typedef struct Expr {
  ExprKind kind;
  /// The constant, or the dimension's position.
  int64_t value;
  /// The two operands of any other kind.
  struct Expr *operands;
} Expr;

/// The position of `name`, or -1.
int twi_find_dim(const DimNames *dims, const char *name);

tw_status twi_expr_read(Arena *arena, const Json *json, const DimNames *dims,
                        Expr *out);

/// Fails with TW_INVALID_ARGUMENT on overflow, or a divisor that is not
/// positive.
tw_status twi_expr_evaluate(const Expr *expr, const int64_t *dims,
                            int64_t *out);

/// Appends `expr`, as a kernel would spell it, to the error message.
void twi_error_append_expr(const Expr *expr, const DimNames *dims);

#endif // TILEWRIGHT_RUNTIME_EXPR_H
