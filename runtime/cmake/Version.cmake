# The version of the compiler and of the runtime, which also builds alone.
set(TILEWRIGHT_VERSION 0.2.0)
