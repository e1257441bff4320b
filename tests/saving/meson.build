shared_module('file_faults', 'file_faults.c', implicit_include_directories: false)

# The public interface writes ONNX's external data only beyond 2 GiB.
shared_module(
  'onnx_splitter',
  'onnx_splitter.cpp',
  override_options: unoptimised,
  implicit_include_directories: false,
  dependencies: core_up_to['formats'],
)
