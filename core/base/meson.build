sources = files(
  'dtype.cpp',
  'error.cpp',
  'exhaustion.cpp',
  'file.cpp',
  'file_calls.cpp',
  'file_set.cpp',
  'folder.cpp',
  'links.cpp',
  'memory.cpp',
  'options.cpp',
  'process.cpp',
  'processors.cpp',
  'random.cpp',
  'shape.cpp',
  'shared_library.cpp',
  'text.cpp',
  'thread_pool.cpp',
  'threads.cpp',
)
# dependency('dl') would be content with a sanitizer's dlopen, and miss dlsym.
vendors = [threads_dep, cpp.find_library('dl', required: false)]
