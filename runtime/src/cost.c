//===- cost.c - How long a launch should take -----------------------------===//

#include "cost.h"

#include <stdbool.h>

static double smaller(double a, double b) { return a < b ? a : b; }
static double larger(double a, double b) { return a < b ? b : a; }
static double fourth_power(double x) { return (x * x) * (x * x); }

/// The time for two things that overlap: a little over the longer one's, where
/// they are close. This is the 4-norm. Its roots need no math library.
static double overlapped(double a, double b) {
  return __builtin_sqrt(__builtin_sqrt(fourth_power(a) + fourth_power(b)));
}

/// With `others` more blocks on the same SM.
static double time_item(const struct CostTerms *terms, double trips,
                        int64_t others) {
  return larger(terms->item + (double)others * terms->item_crowding +
                    trips * (terms->trip + (double)others * terms->crowding),
                terms->least);
}

double twi_estimate(const struct CostTerms *terms,
                    const struct Workload *load) {
  if (load->items <= 0)
    return 0;
  int64_t full_waves = (load->items - 1) / load->clusters;
  double items = (double)load->items;
  double trips = larger((double)load->trips, 0);
  double clusters = (double)load->clusters;
  double last = items - (double)full_waves * clusters;

  // For one item: the time of its SMs, in a full wave and in the last, and that
  // of memory.
  int64_t last_crowd =
      ((load->items - 1) % load->clusters) * load->occupancy / load->clusters;
  double full = time_item(terms, trips, load->occupancy - 1);
  double own = time_item(terms, trips * larger(terms->longest, 1), last_crowd);
  double reread =
      larger(trips * terms->held - terms->cache / smaller(items, clusters), 0);
  double memory = (load->bytes / items + reread) * terms->kib / 1024;

  double last_wave = larger(overlapped(own, last * memory), 1);
  bool is_uneven = load->blocks > 1 || 2 * last > clusters;
  double stragglers = is_uneven * (terms->uneven / 100.0) *
                      (1 - last / clusters) * smaller(own, last * memory) *
                      fourth_power(last * memory / last_wave);
  return terms->start + items * trips * terms->shared +
         (double)full_waves * overlapped(full, clusters * memory) + last_wave +
         stragglers;
}
