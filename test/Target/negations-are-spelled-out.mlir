// RUN: tilewright compile %s --emit ptx -o - | FileCheck %s --implicit-check-not neg.s
// RUN: tilewright compile %s -D T=i16 --emit ptx -o - | FileCheck %s --implicit-check-not neg.s

// ptxas drops some negations that feed a maximum.
// CHECK: add.s{{16|32}} [[X:%[a-z0-9]+]], %{{.*}}, -1;
// CHECK-NEXT: not.b{{16|32}} [[X]], [[X]];
// CHECK: max.s
!T = i32
!X = !tile.of<!T, 1, 2048>
tile.kernel @most_negative(%x: !T[1, 2048], out %y: !T[1]) {
  %zeros = arith.constant dense<0> : !X
  %xs = tile.load %x[0, 0] : !X
  %negated = arith.subi %zeros, %xs : !X
  %top = tile.reduce max %negated by rows : !X to !tile.of<!T, 1>
  tile.store %y[0], %top : !tile.of<!T, 1>
}
