// RUN: tilewright-opt %s --tile-expand --tile-plan --cta-assign-layouts --cta-chunk-epilogue \
// RUN:   --cta-route-loads \
// RUN:   | FileCheck %s

!V = tensor<128xf32>

// CHECK-LABEL: @rows_of_tiles_share_b
// CHECK-SAME: cluster = [2, 1]
// CHECK: tile.load %a{{.*}} cta.route = #cta.route<tma, contiguous = 1>
// CHECK: tile.load %b{{.*}} cta.route = #cta.route<tma, contiguous = 0, multicast = [0]>
tile.kernel @rows_of_tiles_share_b(%a: f16[M, K], %b: f16[K, N] column_major, %c: f32[M, N]) {
  tile.grid (%m, %n) to (%M, %N) step (64, 128) schedule {cluster = [2, 1]} {
    %r = tile.matmul %a[%m, *], %b[*, %n] step 64 : tensor<64x128xf32>
    tile.store %c[%m, %n], %r : tensor<64x128xf32>
  }
}

// CHECK-LABEL: @columns_of_tiles_share_a
// CHECK-SAME: cluster = [1, 2]
// CHECK: tile.load %a{{.*}} multicast = [1]
// CHECK-NOT: multicast
tile.kernel @columns_of_tiles_share_a(%a: f16[M, K], %b: f16[K, N] column_major, %c: f32[M, N]) {
  tile.grid (%m, %n) to (%M, %N) step (64, 128) schedule {cluster = [1, 2]} {
    %r = tile.matmul %a[%m, *], %b[*, %n] step 64 : tensor<64x128xf32>
    tile.store %c[%m, %n], %r : tensor<64x128xf32>
  }
}

// CHECK-LABEL: @unaligned_operand
// CHECK: tile.load %a{{.*}} {cta.reason = "the base and strides are not known{{.*}}route<threads
// CHECK: tile.load %b{{.*}} cta.route = #cta.route<tma
tile.kernel @unaligned_operand(%a: f16[M, K], %b: f16[K, N] column_major, %c: f32[M, N])
    attributes {facts = {a = #tile.facts<contiguous = 1, aligned = false, wholeRows = false>}} {
  tile.grid (%m, %n) to (%M, %N) step (64, 64) {
    %r = tile.matmul %a[%m, *], %b[*, %n] step 64 : tensor<64x64xf32>
    tile.store %c[%m, %n], %r : tensor<64x64xf32>
  }
}

// CHECK-LABEL: @bytes_are_turned_along_k
// CHECK: tile.load %b{{.*}} {cta.reason = "the tensor cores need{{.*}}route<threads, contiguous = 0>
tile.kernel @bytes_are_turned_along_k(%a: i8[M, K], %b: i8[K, N], %c: i32[M, N]) {
  tile.grid (%m, %n) to (%M, %N) step (64, 64) {
    %r = tile.matmul %a[%m, *], %b[*, %n] step 64 : tensor<64x64xi32>
    tile.store %c[%m, %n], %r : tensor<64x64xi32>
  }
}

// CHECK-LABEL: @plain_load
// CHECK-SAME: cluster = [1, 1]
// CHECK: tile.load {{.*}} {cta.reason = "no dot, loop or descriptor asks for a prefetch"}
tile.kernel @plain_load(%a: f32[M, N], %c: f32[M, N]) {
  tile.grid (%m, %n) to (%M, %N) step (64, 64) {
    %x = tile.load %a[%m, %n] : tensor<64x64xf32>
    tile.store %c[%m, %n], %x : tensor<64x64xf32>
  }
}

// CHECK-LABEL: @descriptor
// CHECK: tile.load {{.*}} {cta.reason = "aligned, so it is fetched ahead{{.*}}route<tma
tile.kernel @descriptor(%a: f32[M, N], %c: f32[M, N]) {
  %d = tile.descriptor %a : tensor<64x64xf32>
  tile.grid (%m, %n) to (%M, %N) step (64, 64) {
    %x = tile.load %d[%m, %n] : tensor<64x64xf32>
    tile.store %c[%m, %n], %x : tensor<64x64xf32>
  }
}

// CHECK-LABEL: @large_descriptor
// CHECK: tile.load {{.*}} {cta.reason = "the tile is too large to prefetch"}
tile.kernel @large_descriptor(%a: f32[M, N], %c: f32[M, N]) {
  %d = tile.descriptor %a : tensor<128x128xf32>
  tile.grid (%m, %n) to (%M, %N) step (128, 128) {
    %x = tile.load %d[%m, %n] : tensor<128x128xf32>
    tile.store %c[%m, %n], %x : tensor<128x128xf32>
  }
}

// CHECK-LABEL: @producers_cannot_run_ahead_of_a_store
// CHECK: tile.load {{.*}} {cta.reason = "it pads with a value of its own"}
// CHECK: tile.load {{.*}} {cta.reason = "it may read what an earlier store wrote"}
tile.kernel @producers_cannot_run_ahead_of_a_store(%a: f32[N], %c: f32[N]) {
  tile.grid (%n) to (%N) step (128) {
    %d = tile.descriptor %a : !V
    %one = arith.constant 1.0 : f32
    %x = tile.load %d[%n] pad %one : !V
    tile.store %a[%n], %x : !V
    %y = tile.load %d[%n] : !V
    tile.store %c[%n], %y : !V
  }
}
