# Our own kernels. nvcc compiles them for the plug-in, and the host's compiler for the test plug-in.
cuda_kernel_sources = files()
