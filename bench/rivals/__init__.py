"""QuACK, FlashAttention 4 and CUTLASS: build.sh compiles them, and replay.py runs them."""
