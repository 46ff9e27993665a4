// RUN: tilewright-opt %s --tile-expand --tile-plan --cta-schedule-grid \
// RUN:   --split-input-file --verify-diagnostics

tile.kernel @unknown_block_count(%c: f32[N], %count: index) {
  %x = arith.constant dense<1.0> : tensor<128xf32>
  // expected-error @below {{a grid whose bounds the kernel computes must be persistent}}
  tile.grid (%n) to (%count) step (128) schedule {persistent = false} {
    tile.store %c[%n], %x : tensor<128xf32>
  }
}
