sources = files(
  'array_file_test.cpp',
  'checkpoint_paths_test.cpp',
  'hostile_graph_test.cpp',
  'image_record_test.cpp',
  'model_file_test.cpp',
  'onnx_file_test.cpp',
  'real_files_test.cpp',
  'symbol_json_test.cpp',
)
up_to = 'formats'
