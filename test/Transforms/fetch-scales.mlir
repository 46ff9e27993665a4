// RUN: tilewright-opt %s --tile-expand --tile-plan --cta-assign-layouts --cta-fetch-scales \
// RUN:   | FileCheck %s --implicit-check-not=tile.dot

!Big = tensor<256x128xf32>

// CHECK-LABEL: @scale_comes_a_trip_ahead
// CHECK: %[[FIRST:.*]] = tile.load_scalar %blocks[%c0]
// CHECK: scf.for %[[K:.*]] = %c0 {{.*}}, %[[SCALE:.*]] = %[[FIRST]])
// CHECK: tile.broadcast %[[SCALE]]
// CHECK: %[[AHEAD:.*]] = arith.addi %[[K]], %c64
// CHECK: %[[NEXT:.*]] = tile.load_scalar %blocks[%[[AHEAD]]]
// CHECK: tile.dot
// CHECK: scf.yield %{{.*}}, %[[NEXT]]
tile.kernel @scale_comes_a_trip_ahead(%a: f16[M, K], %b: f16[K, N], %rows: f32[K, M], %blocks: f32[K], out %c: f32[M, N]) {
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  %zero = arith.constant dense<0.0> : !Big
  tile.grid (%m, %n) to (%M, %N) step (256, 128) {
    %all = scf.for %k = %c0 to %K step %c64 iter_args(%sum = %zero) -> !Big {
      %x = tile.load %a[%m, %k] : tensor<256x64xf16>
      %y = tile.load %b[%k, %n] : tensor<64x128xf16>
      %row = tile.load %rows[%k, %m] : tensor<256xf32>
      %block = tile.load_scalar %blocks[%k] : f32
      %both = tile.scale %row by %block : tensor<256xf32>, f32
      %part = tile.dot %x, %y, %zero : tensor<256x64xf16>, tensor<64x128xf16>, !Big
      %factor = tile.broadcast %both by rows : tensor<256xf32> to !Big
      %next = math.fma %part, %factor, %sum : !Big
      scf.yield %next : !Big
    }
    tile.store %c[%m, %n], %all : !Big
  }
}
