row_sources = files(
  'detection_rows.cpp',
  'elementwise_rows.cpp',
  'image_rows.cpp',
  'indexing_rows.cpp',
  'layer_rows.cpp',
  'loss_rows.cpp',
  'mathematics_rows.cpp',
  'movement_rows.cpp',
  'reduction_rows.cpp',
  'row.cpp',
  'sequence_model_rows.cpp',
)
sources = row_sources + files(
  'inference_test.cpp',
  'random_test.cpp',
  'registry_test.cpp',
  'row_check.cpp',
  'tables_test.cpp',
)
up_to = 'executor'
