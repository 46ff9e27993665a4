// RUN: tilewright-opt %s --tile-expand --tile-plan --cta-assign-layouts \
// RUN:   --mlir-print-local-scope \
// RUN:   | FileCheck %s --implicit-check-not=cta.alloc

!X = tensor<64x64xf32>

// CHECK-LABEL: @transpose_moves_nothing
// CHECK: tile.load {{.*}} #cta.layout<[reg 4, [[ROWS:.*]]], [reg 4, [[COLUMNS:.*]]]>
// CHECK: tile.store {{.*}} #cta.layout<[reg 4, [[COLUMNS]]], [reg 4, [[ROWS]]]>
tile.kernel @transpose_moves_nothing(%a: f32[M, N], %c: f32[N, M]) {
  tile.grid (%m, %n) to (%M, %N) step (64, 64) {
    %x = tile.load %a[%m, %n] : !X
    %t = tile.transpose %x : !X to !X
    tile.store %c[%n, %m], %t : !X
  }
}

// CHECK-LABEL: @each_axis_gets_16_bytes_of_its_own_type
// CHECK: tile.load {{.*}} #cta.layout<[reg 16, {{.*}}], [reg 8,
tile.kernel @each_axis_gets_16_bytes_of_its_own_type(%a: f16[M, N], %c: i8[M, N] column_major) {
  tile.grid (%m, %n) to (%M, %N) step (256, 64) schedule {warpgroups = 1} {
    %x = tile.load %a[%m, %n] : tensor<256x64xf16>
    %y = arith.fptosi %x : tensor<256x64xf16> to tensor<256x64xi8>
    tile.store %c[%m, %n], %y : tensor<256x64xi8>
  }
}

// CHECK-LABEL: @patches_shrink_to_keep_threads_busy
// CHECK: tile.load {{.*}} #cta.layout<[reg 2, lane {{.*}}], [reg 2, lane
tile.kernel @patches_shrink_to_keep_threads_busy(%a: f32[M, N], %c: f32[M, N] column_major) {
  tile.grid (%m, %n) to (%M, %N) step (32, 16) {
    %x = tile.load %a[%m, %n] : tensor<32x16xf32>
    tile.store %c[%m, %n], %x : tensor<32x16xf32>
  }
}

// CHECK-LABEL: @one_contiguous_axis_needs_no_patches
// CHECK: tile.load {{.*}} #cta.layout<[lane {{.*}}], [reg 4, lane 16*1]>
tile.kernel @one_contiguous_axis_needs_no_patches(%a: f32[M, N], %c: f32[N, M] column_major) {
  tile.grid (%m, %n) to (%M, %N) step (64, 64) {
    %x = tile.load %a[%m, %n] : !X
    %t = tile.transpose %x : !X to !X
    tile.store %c[%n, %m], %t : !X
  }
}
