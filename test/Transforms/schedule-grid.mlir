// RUN: tilewright-opt %s --tile-expand --tile-plan --cta-schedule-grid \
// RUN:   --mlir-print-local-scope \
// RUN:   | FileCheck %s --implicit-check-not=tile.grid

// CHECK-LABEL: @host_knows_the_work
// CHECK-SAME: swizzle = 16 :
// CHECK-SAME: cta.work = affine_map<()[s0, s1] -> (s0 ceildiv 64, s1 ceildiv 32)>
// CHECK: cta.tile_loop %{{[0-9]+}} {
// CHECK: arith.divui {{.*}} : i32
// CHECK-NOT: scf.if
// CHECK: tile.store
tile.kernel @host_knows_the_work(%a: f32[M, N], %c: f32[M, N]) {
  tile.grid (%m, %n) to (%M, %N) step (64, 32) {
    %x = tile.load %a[%m, %n] : tensor<64x32xf32>
    tile.store %c[%m, %n], %x : tensor<64x32xf32>
  }
}

// CHECK-LABEL: @spare_blocks_sit_out
// CHECK-SAME: swizzle = 8 :
// CHECK-SAME: (s0 ceildiv 128, s1 ceildiv 32)
// CHECK: cta.rank
// CHECK: %[[REAL:.*]] = arith.cmpi ult
// CHECK: scf.if %[[REAL]]
// CHECK-NEXT: tile.load
// CHECK-NEXT: tile.store
tile.kernel @spare_blocks_sit_out(%a: f32[M, N], %c: f32[M, N]) {
  tile.grid (%m, %n) to (%M, %N) step (64, 32) schedule {cluster = [2, 1]} {
    %x = tile.load %a[%m, %n] : tensor<64x32xf32>
    tile.store %c[%m, %n], %x : tensor<64x32xf32>
  }
}

// CHECK-LABEL: @odd_bands_run_backwards
// CHECK: %[[HEIGHT:.*]] = arith.minui %{{.*}}, %c5_i32
// CHECK: %[[BAND_SIZE:.*]] = arith.muli %{{.*}}, %[[HEIGHT]]
// CHECK: %[[BAND:.*]] = arith.divui %{{.*}}, %[[BAND_SIZE]]
// CHECK: %[[ODD:.*]] = arith.andi %[[BAND]], %c1_i32
// CHECK: %[[FORWARDS:.*]] = arith.cmpi eq, %[[ODD]], %c0_i32
// CHECK: %[[MIRRORED:.*]] = arith.subi %{{.*}}, %[[COLUMN:[0-9]+]] : i32
// CHECK: arith.select %[[FORWARDS]], %[[COLUMN]], %[[MIRRORED]]
tile.kernel @odd_bands_run_backwards(%a: f32[M, N], %c: f32[M, N]) {
  tile.grid (%m, %n) to (%M, %N) step (64, 64) schedule {swizzle = 5} {
    %x = tile.load %a[%m, %n] : tensor<64x64xf32>
    tile.store %c[%m, %n], %x : tensor<64x64xf32>
  }
}

// CHECK-LABEL: @only_the_kernel_knows_the_work
// CHECK-NOT: cta.work
// CHECK: arith.maxsi %count
// CHECK: cta.tile_loop
tile.kernel @only_the_kernel_knows_the_work(%c: f32[N], %count: index) {
  %x = arith.constant dense<1.0> : tensor<128xf32>
  tile.grid (%n) to (%count) step (128) {
    tile.store %c[%n], %x : tensor<128xf32>
  }
}

// CHECK-LABEL: @dynamic_loop_has_a_queue
// CHECK: %[[QUEUE:.*]] = cta.ring {depth = 2 :
// CHECK: cta.tile_loop %{{.*}} from %[[QUEUE]]
tile.kernel @dynamic_loop_has_a_queue(%a: f32[M, N], %c: f32[M, N]) {
  tile.grid (%m, %n) to (%M, %N) step (64, 64) schedule {dynamic = true} {
    %x = tile.load %a[%m, %n] : tensor<64x64xf32>
    tile.store %c[%m, %n], %x : tensor<64x64xf32>
  }
}
