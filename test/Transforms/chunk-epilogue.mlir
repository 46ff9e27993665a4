// RUN: tilewright-opt %s --tile-expand --tile-plan --cta-assign-layouts --cta-chunk-epilogue \
// RUN:   | FileCheck %s --implicit-check-not=tile.store

// CHECK-LABEL: @each_chunk_loads_adds_and_stores
// CHECK-SAME: chunk = 64 :
// CHECK: tile.load %d{{.*}} : tensor<64x64xf32
// CHECK: arith.addf {{.*}} : tensor<64x64xf32
// CHECK: tile.store %c{{.*}} : tensor<64x64xf32
// CHECK: tile.load %d{{.*}} : tensor<64x64xf32
// CHECK: arith.addf {{.*}} : tensor<64x64xf32
// CHECK: tile.store %c{{.*}} : tensor<64x64xf32
tile.kernel @each_chunk_loads_adds_and_stores(%a: f16[M, K], %b: f16[K, N] column_major,
    %d: f32[M, N], %c: f32[M, N]) {
  tile.grid (%m, %n) to (%M, %N) step (64, 128) {
    %r = tile.matmul %a[%m, *], %b[*, %n] step 64 : tensor<64x128xf32>
    %x = tile.load %d[%m, %n] : tensor<64x128xf32>
    %sum = arith.addf %r, %x : tensor<64x128xf32>
    tile.store %c[%m, %n], %sum : tensor<64x128xf32>
  }
}

// CHECK-LABEL: @given_width_leaves_a_remainder
// CHECK: tile.store {{.*}} : tensor<64x48xf32
// CHECK: tile.store {{.*}} : tensor<64x16xf32
tile.kernel @given_width_leaves_a_remainder(%a: f16[M, K], %b: f16[K, N] column_major, %c: f32[M, N]) {
  tile.grid (%m, %n) to (%M, %N) step (64, 64) schedule {chunk = 48} {
    %r = tile.matmul %a[%m, *], %b[*, %n] step 64 : tensor<64x64xf32>
    tile.store %c[%m, %n], %r : tensor<64x64xf32>
  }
}

// CHECK-LABEL: @rows_are_cut_too
// CHECK-COUNT-2: tile.store {{.*}} : tensor<64x64xf32
tile.kernel @rows_are_cut_too(%a: f16[M, K], %b: f16[K, N] column_major, %c: f32[M, N]) {
  tile.grid (%m, %n) to (%M, %N) step (128, 64) {
    %r = tile.matmul %a[%m, *], %b[*, %n] step 64 : tensor<128x64xf32>
    tile.store %c[%m, %n], %r : tensor<128x64xf32>
  }
}

// CHECK-LABEL: @direct_accesses_narrow_the_chunks
// CHECK-SAME: chunk = 32 :
// CHECK-COUNT-2: tile.store {{.*}} : tensor<64x32xf32
tile.kernel @direct_accesses_narrow_the_chunks(%a: f16[M, K], %b: f16[K, N] column_major, %c: f32[M, N])
    attributes {facts = {c = #tile.facts<contiguous = -1, aligned = false, wholeRows = false>}} {
  tile.grid (%m, %n) to (%M, %N) step (64, 64) {
    %r = tile.matmul %a[%m, *], %b[*, %n] step 64 : tensor<64x64xf32>
    tile.store %c[%m, %n], %r : tensor<64x64xf32>
  }
}

// CHECK-LABEL: @reduction_keeps_step
// CHECK: tile.store %c
// CHECK: %[[LEFT:.*]] = cta.warp_reduce max {{.*}} : tensor<64x64xf32
// CHECK: tile.store %c
// CHECK: %[[RIGHT:.*]] = cta.warp_reduce max {{.*}} : tensor<64x64xf32
// CHECK: %[[OWN:.*]] = arith.maximumf %[[LEFT]], %[[RIGHT]] : tensor<4x64xf32
// CHECK: %[[TOP:.*]] = tile.reduce max %[[OWN]]
// CHECK: tile.store %v[%{{.*}}], %[[TOP]]
tile.kernel @reduction_keeps_step(%a: f16[M, K], %b: f16[K, N] column_major, %c: f32[M, N],
    %v: f32[M]) {
  tile.grid (%m, %n) to (%M, %N) step (64, 128) {
    %r = tile.matmul %a[%m, *], %b[*, %n] step 64 : tensor<64x128xf32>
    tile.store %c[%m, %n], %r : tensor<64x128xf32>
    %top = tile.reduce max %r by rows : tensor<64x128xf32> to tensor<64xf32>
    tile.store %v[%m], %top : tensor<64xf32>
  }
}

// CHECK-LABEL: @no_dot_no_chunks
// CHECK: tile.store {{.*}} : tensor<64x128xf32
tile.kernel @no_dot_no_chunks(%a: f32[M, N], %c: f32[M, N]) {
  tile.grid (%m, %n) to (%M, %N) step (64, 128) {
    %x = tile.load %a[%m, %n] : tensor<64x128xf32>
    tile.store %c[%m, %n], %x : tensor<64x128xf32>
  }
}

// CHECK-LABEL: @atomics_stay_before_a_fence
// CHECK-COUNT-4: tile.atomic
// CHECK-NOT: tile.atomic
// CHECK: tile.ptx
// CHECK-COUNT-4: tile.store
tile.kernel @atomics_stay_before_a_fence(%a: f16[M, K], %c: f32[M, M], %d: f32[M, M]) {
  tile.grid (%m) to (%M) step (64) schedule {chunk = 16} {
    %r = tile.matmul %a[%m, *], %a[%m, *] step 64 : tensor<64x64xf32>
    tile.atomic add %c[%m, %m], %r : tensor<64x64xf32> at index, index
    tile.ptx ["fence.acq_rel.gpu;"] () : () -> ()
    tile.store %d[%m, %m], %r : tensor<64x64xf32>
  }
}

// The dot is swapped, so warps share each row. They still reduce it a chunk at a time.
// CHECK-LABEL: @rows_that_warps_share
// CHECK: cta.warp_reduce max %{{.*}} along 1 : tensor<64x128xf32
// CHECK: tile.store %c
// CHECK: cta.warp_reduce max %{{.*}} along 1 : tensor<24x128xf32
// CHECK: tile.store %c
// CHECK: tile.concat
// CHECK: tile.store %top
tile.kernel @rows_that_warps_share(%a: f16[M, K], %b: f16[128, K], out %c: f32[M, 128],
                                   out %top: f32[M]) {
  tile.grid (%m) to (%M) step (88) schedule {warpgroups = 2} {
    %r = tile.matmul %a[%m, *], %b[0, *] step 64 : tensor<88x128xf32>
    %t = tile.reduce max %r by rows : tensor<88x128xf32> to tensor<88xf32>
    tile.store %top[%m], %t : tensor<88xf32>
    tile.store %c[%m, 0], %r : tensor<88x128xf32>
  }
}
