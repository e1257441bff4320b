# test_guest.py compiles these by itself. They are named here so that they are linted.
if mpi_plugins.length() > 0
  static_library(
    'mpi_guest',
    ['counting.c', 'guest.c'],
    include_directories: [root_include, capi_include],
    build_by_default: false,
  )
endif
