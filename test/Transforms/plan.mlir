// RUN: tilewright-opt %s --tile-expand --tile-plan \
// RUN:   | FileCheck %s

// CHECK-LABEL: @small_accumulators_take_turns
// CHECK-SAME: {cluster = [1, 1], dynamic = false, occupancy = 1 : i64, persistent = true, pingpong = true, warpgroups = 1 : i64}
tile.kernel @small_accumulators_take_turns(%a: f16[M, K], %b: f16[K, N] column_major, %c: f32[M, N]) {
  tile.grid (%m, %n) to (%M, %N) step (128, 128) {
    %r = tile.matmul %a[%m, *], %b[*, %n] step 64 : tensor<128x128xf32>
    tile.store %c[%m, %n], %r : tensor<128x128xf32>
  }
}

// CHECK-LABEL: @large_accumulators_are_shared
// CHECK-SAME: pingpong = false, warpgroups = 2 :
tile.kernel @large_accumulators_are_shared(%a: f16[M, K], %b: f16[K, N] column_major, %c: f32[M, N]) {
  tile.grid (%m, %n) to (%M, %N) step (128, 256) {
    %r = tile.matmul %a[%m, *], %b[*, %n] step 64 : tensor<128x256xf32>
    tile.store %c[%m, %n], %r : tensor<128x256xf32>
  }
}

// CHECK-LABEL: @three_groups_divide_192_rows
// CHECK-SAME: pingpong = false, warpgroups = 3 :
tile.kernel @three_groups_divide_192_rows(%a: f16[M, K], %b: f16[K, N] column_major, %c: f32[M, N]) {
  tile.grid (%m, %n) to (%M, %N) step (192, 128) {
    %r = tile.matmul %a[%m, *], %b[*, %n] step 64 : tensor<192x128xf32>
    tile.store %c[%m, %n], %r : tensor<192x128xf32>
  }
}

// CHECK-LABEL: @computed_operand_takes_no_turns
// CHECK-SAME: pingpong = false, warpgroups = 1 :
tile.kernel @computed_operand_takes_no_turns(%a: f16[M, N], %c: f32[M, N]) {
  %zero = arith.constant dense<0.0> : tensor<64x64xf32>
  tile.grid (%m, %n) to (%M, %N) step (64, 64) {
    %x = tile.load %a[%m, %n] : tensor<64x64xf16>
    %y = arith.negf %x : tensor<64x64xf16>
    %r = tile.dot %y, %x, %zero : tensor<64x64xf16>, tensor<64x64xf16>, tensor<64x64xf32>
    tile.store %c[%m, %n], %r : tensor<64x64xf32>
  }
}

// CHECK-LABEL: @plain_grid_takes_no_turns
// CHECK-SAME: persistent = false, pingpong = false
tile.kernel @plain_grid_takes_no_turns(%a: f16[M, K], %b: f16[K, N] column_major, %c: f32[M, N]) {
  tile.grid (%m, %n) to (%M, %N) step (64, 64) schedule {persistent = false} {
    %r = tile.matmul %a[%m, *], %b[*, %n] step 64 : tensor<64x64xf32>
    tile.store %c[%m, %n], %r : tensor<64x64xf32>
  }
}

// CHECK-LABEL: @settings_move_to_the_kernel
// CHECK-SAME: pingpong = false, stages = 3 : i64, warpgroups = 2 :
// CHECK: tile.grid {{.*}} step (128, 64) {
tile.kernel @settings_move_to_the_kernel(%a: f16[M, K], %b: f16[K, N] column_major, %c: f32[M, N]) {
  tile.grid (%m, %n) to (%M, %N) step (128, 64) schedule {warpgroups = 2, stages = 3} {
    %r = tile.matmul %a[%m, *], %b[*, %n] step 64 : tensor<128x64xf32>
    tile.store %c[%m, %n], %r : tensor<128x64xf32>
  }
}

// CHECK-LABEL: @small_copy
// CHECK-SAME: warpgroups = 1 :
tile.kernel @small_copy(%a: f32[M, N], %c: f32[M, N]) {
  tile.grid (%m, %n) to (%M, %N) step (64, 64) {
    %x = tile.load %a[%m, %n] : tensor<64x64xf32>
    tile.store %c[%m, %n], %x : tensor<64x64xf32>
  }
}

// CHECK-LABEL: @large_copy
// CHECK-SAME: warpgroups = 2 :
tile.kernel @large_copy(%a: f32[M, N], %c: f32[M, N]) {
  tile.grid (%m, %n) to (%M, %N) step (128, 128) {
    %x = tile.load %a[%m, %n] : tensor<128x128xf32>
    tile.store %c[%m, %n], %x : tensor<128x128xf32>
  }
}

// The first product is still in the registers while the second is made.
// CHECK-LABEL: @two_products_are_too_much_for_one_warpgroup
// CHECK-SAME: pingpong = false, warpgroups = 2
tile.kernel @two_products_are_too_much_for_one_warpgroup(%a: f16[M, K], %b: f16[N, K], %c: f16[N, K],
                                                         out %y: f32[M, N]) {
  tile.grid (%m, %n) to (%M, %N) step (128, 128) {
    %first = tile.matmul %a[%m, *], %b[%n, *] step 64 : tensor<128x128xf32>
    %second = tile.matmul %a[%m, *], %c[%n, *] step 64 : tensor<128x128xf32>
    %both = arith.mulf %first, %second : tensor<128x128xf32>
    tile.store %y[%m, %n], %both : tensor<128x128xf32>
  }
}
