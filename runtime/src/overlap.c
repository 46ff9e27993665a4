//===- overlap.c - Prove that tensors share memory ------------------------===//
// Both questions come down to one: can a sum of terms step * x, each with
// 0 <= x <= limit, equal a target? Count a's bytes up from its first and b's
// down from its last: they meet if the two offsets add up to b.last - a.first.
//
// Take the two halves of a 4x8 matrix of bytes. The rows of both give the term
// 8 * (0..6), their columns give 1 * (0..6), and the target is 31 - 0. Taking
// the largest step first leaves few candidates; here none, as 31 = 8 * 3 + 7.

#include "overlap.h"

#include "dtype.h"

#include <stdlib.h>

enum { SEARCH_EFFORT = 4096 };

typedef struct Term {
  int64_t step;
  int64_t limit;
} Term;

/// Terms in order of falling step.
typedef struct Sum {
  int count;
  Term terms[2 * TW_MAX_RANK + 1];
} Sum;

bool twi_measure(const tw_tensor *tensor, Extent *out) {
  const int64_t max_span = (int64_t)1 << 60;
  int bytes = twi_dtype(tensor->dtype)->bytes;
  int64_t below = 0;
  int64_t above = bytes - 1;
  for (int axis = 0; axis < tensor->rank; ++axis) {
    int64_t offset;
    if (__builtin_mul_overflow(tensor->strides[axis], tensor->sizes[axis] - 1,
                               &offset) ||
        __builtin_mul_overflow(offset, bytes, &offset) || offset <= -max_span ||
        offset >= max_span)
      return false;
    *(offset < 0 ? &below : &above) += llabs(offset);
  }
  uint64_t base = (uintptr_t)tensor->data;
  *out = (Extent){base - below, base + above};
  return below + above < max_span && out->first <= base && base <= out->last;
}

static void add_term(Sum *sum, Term term) {
  int at = sum->count++;
  for (; at > 0 && sum->terms[at - 1].step < term.step; --at)
    sum->terms[at] = sum->terms[at - 1];
  sum->terms[at] = term;
}

/// Adds a term, in bytes, for each axis that moves the address.
static void add_axes(Sum *sum, const tw_tensor *tensor) {
  int bytes = twi_dtype(tensor->dtype)->bytes;
  for (int axis = 0; axis < tensor->rank; ++axis)
    if (tensor->sizes[axis] > 1 && tensor->strides[axis] != 0)
      add_term(sum, (Term){llabs(tensor->strides[axis]) * bytes,
                           tensor->sizes[axis] - 1});
}

/// The largest value of the terms from `first` on.
static int64_t reach(const Sum *sum, int first) {
  int64_t total = 0;
  for (int i = first; i < sum->count; ++i)
    total += sum->terms[i].step * sum->terms[i].limit;
  return total;
}

/// Whether the target lies in a gap that no sum reaches: the first terms give
/// only multiples of some number, and the rest fall short of the remainder.
/// That parts x[::2, :8] from x[::3, 8:] at once, however long they are.
static bool falls_in_gap(const Sum *sum, int64_t target) {
  int64_t common = 0;
  for (int i = 0; i < sum->count; ++i) {
    for (int64_t other = sum->terms[i].step; other;) {
      int64_t remainder = common % other;
      common = other;
      other = remainder;
    }
    if (common && target % common > reach(sum, i + 1))
      return true;
  }
  return false;
}

static Overlap can_equal(const Sum *sum, int first, int64_t target,
                         int *effort) {
  if (target <= 0 || first == sum->count)
    return target == 0 ? OVERLAPPING : APART;
  Term term = sum->terms[first++];
  for (; first < sum->count && sum->terms[first].step == term.step; ++first)
    term.limit += sum->terms[first].limit;
  int64_t rest = reach(sum, first);
  int64_t most = target / term.step;
  for (int64_t x = most < term.limit ? most : term.limit; x >= 0; --x) {
    int64_t remainder = target - x * term.step;
    if (remainder > rest)
      break;
    if (--*effort < 0)
      return TOO_TANGLED;
    Overlap found = can_equal(sum, first, remainder, effort);
    if (found != APART)
      return found;
  }
  return APART;
}

Overlap twi_overlaps_itself(const tw_tensor *tensor) {
  for (int axis = 0; axis < tensor->rank; ++axis)
    if (tensor->sizes[axis] > 1 && tensor->strides[axis] == 0)
      return OVERLAPPING;
  Sum axes = {0};
  add_axes(&axes, tensor);
  int effort = SEARCH_EFFORT;
  // Let `lead` be the first axis on which two colliding indices differ: by
  // 1 + x there, and by x - limit, which has either sign, on each later axis.
  for (int lead = 0; lead < axes.count; ++lead) {
    int64_t target = reach(&axes, lead + 1) - axes.terms[lead].step;
    if (target < 0)
      continue;
    Sum differences = axes;
    differences.terms[lead].limit -= 1;
    for (int i = lead + 1; i < axes.count; ++i)
      differences.terms[i].limit *= 2;
    Overlap found = can_equal(&differences, lead, target, &effort);
    if (found != APART)
      return found;
  }
  return APART;
}

Overlap twi_overlap(const tw_tensor *a, Extent a_extent, const tw_tensor *b,
                    Extent b_extent) {
  if (a_extent.last < b_extent.first || b_extent.last < a_extent.first)
    return APART;
  Sum sum = {0};
  add_axes(&sum, a);
  add_axes(&sum, b);
  int within_elements =
      twi_dtype(a->dtype)->bytes - 1 + twi_dtype(b->dtype)->bytes - 1;
  add_term(&sum, (Term){1, within_elements});
  int64_t target = (int64_t)(b_extent.last - a_extent.first);
  int effort = SEARCH_EFFORT;
  return falls_in_gap(&sum, target) ? APART
                                    : can_equal(&sum, 0, target, &effort);
}
