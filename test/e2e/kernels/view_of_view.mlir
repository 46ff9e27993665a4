// y starts with x narrowed twice along its one axis.

!X = tensor<37xi32>

tile.kernel @view_of_view(%x: i32[N], %start: index, %size: index, %inner_start: index,
                          %inner_size: index, out %y: i32[N]) {
  %outer = tile.view %x along 0 from %start size %size
  %inner = tile.view %outer along 0 from %inner_start size %inner_size
  tile.grid (%n) to (%N) step (37) {
    %part = tile.load %inner[%n] : !X
    tile.store %y[%n], %part : !X
  }
}
