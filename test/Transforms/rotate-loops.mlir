// RUN: tilewright-opt %s --tile-expand --tile-plan --cta-assign-layouts --cta-rotate-loops \
// RUN:   | FileCheck %s --implicit-check-not=tile.dot

!X = tensor<128x64xf16>
!W = tensor<64x64xf16>
!Acc = tensor<128x64xf32>

// CHECK-LABEL: @last_dot_starts_a_trip_late
// CHECK: scf.if
// CHECK: tile.dot
// CHECK: scf.for %{{.*}} iter_args(%[[N:.*]] = %c0{{[_0-9]*}}, %[[P:.*]] = %{{.*}}, %[[SUM:.*]] = %
// CHECK: %[[S:.*]] = tile.dot
// CHECK-NEXT: %[[V:.*]] = tile.load %v[%[[N]],
// CHECK-NEXT: tile.dot %[[P]], %[[V]], %[[SUM]]
// CHECK: math.exp2 %[[S]]
// CHECK: scf.yield
// CHECK: tile.dot
tile.kernel @last_dot_starts_a_trip_late(%a: f16[M, 64], %k: f16[64, N], %v: f16[N, 64], out %c: f32[M, 64]) {
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  %zero = arith.constant dense<0.0> : !Acc
  tile.grid (%m) to (%M) step (128) {
    %x = tile.load %a[%m, %c0] : !X
    %all = scf.for %n = %c0 to %N step %c64 iter_args(%sum = %zero) -> !Acc {
      %keys = tile.load %k[%c0, %n] : !W
      %s = tile.dot %x, %keys, %zero : !X, !W, !Acc
      %twice = arith.addf %sum, %sum : !Acc
      %e = math.exp2 %s : !Acc
      %p = tile.convert %e : !Acc to !X
      %w = tile.load %v[%n, %c0] : !W
      %next = tile.dot %p, %w, %twice : !X, !W, !Acc
      scf.yield %next : !Acc
    }
    tile.store %c[%m, %c0], %all : !Acc
  }
}

// CHECK-LABEL: @a_store_keeps_the_order
// CHECK-COUNT-2: tile.dot
tile.kernel @a_store_keeps_the_order(%a: f16[M, 64], %k: f16[64, N], %v: f16[N, 64], out %c: f32[M, 64]) {
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  %zero = arith.constant dense<0.0> : !Acc
  tile.grid (%m) to (%M) step (128) {
    %x = tile.load %a[%m, %c0] : !X
    %all = scf.for %n = %c0 to %N step %c64 iter_args(%sum = %zero) -> !Acc {
      %keys = tile.load %k[%c0, %n] : !W
      %s = tile.dot %x, %keys, %zero : !X, !W, !Acc
      %twice = arith.addf %sum, %sum : !Acc
      %e = math.exp2 %s : !Acc
      %p = tile.convert %e : !Acc to !X
      tile.store %v[%n, %c0], %p : !X
      %w = tile.load %v[%n, %c0] : !W
      %next = tile.dot %p, %w, %twice : !X, !W, !Acc
      scf.yield %next : !Acc
    }
    tile.store %c[%m, %c0], %all : !Acc
  }
}

// The tile would have to cross to the next trip in registers.
// CHECK-LABEL: @both_dots_take_one_load
// CHECK-COUNT-2: tile.dot
tile.kernel @both_dots_take_one_load(%a: f16[M, 64], %k: f16[64, N], %v: f16[N, 64], out %c: f32[M, 64]) {
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  %zero = arith.constant dense<0.0> : !Acc
  tile.grid (%m) to (%M) step (128) {
    %x = tile.load %a[%m, %c0] : !X
    %all = scf.for %n = %c0 to %N step %c64 iter_args(%sum = %zero) -> !Acc {
      %keys = tile.load %k[%c0, %n] : !W
      %s = tile.dot %x, %keys, %zero : !X, !W, !Acc
      %twice = arith.addf %sum, %sum : !Acc
      %e = math.exp2 %s : !Acc
      %p = tile.convert %e : !Acc to !X
      %w = tile.load %v[%n, %c0] : !W
      %next = tile.dot %p, %keys, %twice : !X, !W, !Acc
      scf.yield %next : !Acc
    }
    tile.store %c[%m, %c0], %all : !Acc
  }
}

// CHECK-LABEL: @no_registers_to_spare
// CHECK-COUNT-2: tile.dot
tile.kernel @no_registers_to_spare(%a: f16[M, 64], %k: f16[64, N], %v: f16[N, 64], out %c: f32[M, 64]) {
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  %zero = arith.constant dense<0.0> : !Acc
  tile.grid (%m) to (%M) step (128) schedule {warpgroups = 2, occupancy = 2} {
    %x = tile.load %a[%m, %c0] : !X
    %all = scf.for %n = %c0 to %N step %c64 iter_args(%sum = %zero) -> !Acc {
      %keys = tile.load %k[%c0, %n] : !W
      %s = tile.dot %x, %keys, %zero : !X, !W, !Acc
      %twice = arith.addf %sum, %sum : !Acc
      %e = math.exp2 %s : !Acc
      %p = tile.convert %e : !Acc to !X
      %w = tile.load %v[%n, %c0] : !W
      %next = tile.dot %p, %w, %twice : !X, !W, !Acc
      scf.yield %next : !Acc
    }
    tile.store %c[%m, %c0], %all : !Acc
  }
}
