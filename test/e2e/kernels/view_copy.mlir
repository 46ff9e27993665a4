// Copies out of and into a window of rows and columns, by offsets or through block pointers.

#POINTERS = false
!X = tensor<32x64xf16>

tile.kernel @view_copy(%x: f16[M, N], %pushed: f16[M, N], %row: index, %rows: index,
                       %column: index, %columns: index, out %pulled: f16[M, N],
                       out %inside: i1[M, N], out %heights: index[M, N]) {
  %pointers = arith.constant #POINTERS
  %c0 = arith.constant 0 : index
  %x_band = tile.view %x along 0 from %row size %rows
  %from = tile.view %x_band along 1 from %column size %columns
  %pushed_band = tile.view %pushed along 1 from %column size %columns
  %to = tile.view %pushed_band along 0 from %row size %rows
  %from_tma = tile.descriptor %from : !X
  %to_tma = tile.descriptor %to : !X
  tile.grid (%m, %n) to (%M, %N) step (32, 64) {
    %whole = tile.load %x[%m, %n] : !X
    %part = scf.if %pointers -> !X {
      %top = tile.block_ptr %from_tma[%c0, %n] : !X
      %source = tile.advance %top by [%m, %c0] : !X
      %target = tile.block_ptr %to_tma[%m, %n] : !X
      %loaded = tile.load %source : !X
      tile.store %target, %whole : !X
      scf.yield %loaded : !X
    } else {
      %loaded = tile.load %from_tma[%m, %n] : !X
      tile.store %to_tma[%m, %n], %whole : !X
      scf.yield %loaded : !X
    }
    tile.store %pulled[%m, %n], %part : !X

    %mask = tile.in_bounds %from[%m, %n] : tensor<32x64xi1>
    tile.store %inside[%m, %n], %mask : tensor<32x64xi1>
    %height = tile.dim %x_band along 0
    %all = tile.broadcast %height : index to tensor<32x64xindex>
    tile.store %heights[%m, %n], %all : tensor<32x64xindex>
  }
}
