// RUN: tilewright-opt %s --tile-expand --tile-plan --cta-split-loops --cta-assign-layouts \
// RUN:   --cta-chunk-epilogue --cta-share-epilogue | tilewright-opt | FileCheck %s

!C = tensor<128x128xf32>

// CHECK-LABEL: @each_block_takes_a_chunk
// CHECK: %[[SUMS:.*]]:2 = cta.combine sum %{{.*}}, %{{.*}} via %{{.*}} for [0, 1]
// CHECK: %[[FIRST:.*]] = arith.cmpi eq, %{{.*}}, %c0
// CHECK-NEXT: scf.if %[[FIRST]]
// CHECK-NEXT: tile.store %c[{{.*}}], %[[SUMS]]#0
// CHECK-NOT: tile.store
// CHECK: %[[SECOND:.*]] = arith.cmpi eq, %{{.*}}, %c1
// CHECK-NEXT: scf.if %[[SECOND]]
// CHECK: tile.store %c[{{.*}}], %[[SUMS]]#1
tile.kernel @each_block_takes_a_chunk(%a: f16[M, K], %b: f16[K, N], out %c: f32[M, N]) {
  tile.grid (%m, %n) to (%M, %N) step (128, 128) schedule {split = 2} {
    %r = tile.matmul %a[%m, *], %b[*, %n] step 64 : !C
    tile.store %c[%m, %n], %r : !C
  }
}

// CHECK-LABEL: @chunks_narrow_until_there_are_enough
// CHECK: cta.combine sum {{.*}} for [0, 1, 2, 3] : tensor<128x32xf32
tile.kernel @chunks_narrow_until_there_are_enough(%a: f16[M, K], %b: f16[K, N], out %c: f32[M, N]) {
  tile.grid (%m, %n) to (%M, %N) step (128, 128) schedule {split = 8} {
    %r = tile.matmul %a[%m, *], %b[*, %n] step 64 : !C
    tile.store %c[%m, %n], %r : !C
  }
}

// CHECK-LABEL: @a_row_sum_needs_every_chunk
// CHECK: cta.combine sum %{{[0-9]+}} via %{{.*}} for [0] : tensor<128x128xf32
tile.kernel @a_row_sum_needs_every_chunk(%a: f16[M, K], %b: f16[K, N], out %c: f32[M, N],
                                         out %sums: f32[N, M]) {
  tile.grid (%m, %n) to (%M, %N) step (128, 128) schedule {split = 2} {
    %r = tile.matmul %a[%m, *], %b[*, %n] step 64 : !C
    %s = tile.reduce sum %r by rows : !C to tensor<128xf32>
    tile.store %c[%m, %n], %r : !C
    tile.store %sums[%n, %m], %s : tensor<128xf32>
  }
}

// One block must not write what another has yet to read.
// CHECK-LABEL: @a_shifted_load_holds_the_chunks_together
// CHECK: cta.combine sum %{{[0-9]+}} via %{{.*}} for [0] {{.*}}: tensor<128x128xf32
tile.kernel @a_shifted_load_holds_the_chunks_together(%a: f16[M, K], %b: f16[K, 128],
                                                      %c: f32[M, 136]) {
  tile.grid (%m) to (%M) step (128) schedule {split = 2} {
    %r = tile.matmul %a[%m, *], %b[*, 0] step 64 : !C
    %old = tile.load %c[%m, 8] : !C
    %sum = arith.addf %r, %old : !C
    tile.store %c[%m, 0], %sum : !C
  }
}
