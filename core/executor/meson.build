sources = files(
  'bindings.cpp',
  'executor.cpp',
  'fold.cpp',
  'invoke.cpp',
  'lower.cpp',
  'memory_plan.cpp',
  'mixed_precision.cpp',
  'plan.cpp',
  'profiler.cpp',
  'promote.cpp',
  'settings.cpp',
  'simplify.cpp',
)
