// Quantises each 128 x 128 block of x to fp8. With LIMIT the largest finite value of OUT:
//   scale[i, j] = (max|x| in block i, j) / LIMIT,  q = OUT(x / its block's scale)
// A block whose scale is zero, infinite or NaN gives q = 0.

!T   = bf16      // or f16, f32
!OUT = f8E4M3FN  // or f8E5M2

!X    = !tile.of<!T, 128, 128>
!F    = tensor<128x128xf32>
!Q    = !tile.of<!OUT, 128, 128>
!Rows = tensor<128xf32>

tile.kernel @fp8_quantize_128x128(%x: !T[M, N], out %q: !OUT[M, N],
                                  out %scale: f32[M ceildiv 128, N ceildiv 128]) {
  %c128 = arith.constant 128 : index
  %zero = arith.constant 0.0 : f32
  %zeros = arith.constant dense<0.0> : !F
  %infinity = arith.constant 0x7F800000 : f32
  %is_e4m3 = arith.constant #tile.is<!OUT, f8E4M3FN>
  %e4m3_limit = arith.constant 448.0 : f32
  %e5m2_limit = arith.constant 57344.0 : f32
  %limit = arith.select %is_e4m3, %e4m3_limit, %e5m2_limit : f32
  tile.grid (%m, %n) to (%M, %N) step (128, 128) {
    %t = tile.load %x[%m, %n] : !X
    %wide = tile.convert %t : !X to !F
    %rows = tile.reduce absmax %wide by rows : !F to !Rows
    %top = tile.reduce max %rows : !Rows to f32
    %s = arith.divf %top, %limit : f32
    %divisor = tile.broadcast %s : f32 to !F
    %quotient = arith.divf %wide, %divisor : !F
    %positive = arith.cmpf ogt, %s, %zero : f32
    %finite = arith.cmpf olt, %s, %infinity : f32
    %usable = arith.andi %positive, %finite : i1
    %kept = arith.select %usable, %quotient, %zeros : !F
    %bytes = tile.convert %kept : !F to !Q
    tile.store %q[%m, %n], %bytes : !Q
    %mb = arith.divui %m, %c128 : index
    %nb = arith.divui %n, %c128 : index
    tile.scatter %scale[%mb, %nb], %s : f32 at index, index
  }
}
